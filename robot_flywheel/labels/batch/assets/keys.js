// The keyboard. A key presses the button that has it as `data-key`.

function listenForKeys(player) {
  // A click leaves the focus nowhere, so that Enter and Space do not press that button again.
  addEventListener("click", ({ target, detail }) => {
    if (detail && !target.closest("dialog")) target.closest("button, summary")?.blur();
  });
  addEventListener("keydown", event => {
    if ($("dialog[open]")) return;
    const act = actionFor(event, player);
    if (!act) return;
    event.preventDefault();
    act();
  });
}

function actionFor({ key: pressed, code, target, ctrlKey, metaKey, altKey, shiftKey, repeat, isComposing }, player) {
  // Some layouts need Shift for the digits.
  const key = code.match(/^Digit(\d)$/)?.[1] ?? pressed.toLowerCase();
  if (ctrlKey || metaKey || altKey) return key === "s" && !altKey && (() => $("#save")?.click());
  if (target.matches("input, textarea, select")) {
    const leaves = key === "escape" || (key === "enter" && !shiftKey);
    return leaves && !isComposing && (() => target.blur());
  }
  if (target.matches("button, summary") && ["enter", " "].includes(key)) return null;
  const step = shiftKey ? 10 : 1;
  const frame = { arrowleft: player.frame - step, arrowright: player.frame + step, home: 0, end: player.last }[key];
  if (frame !== undefined) return () => player.seek(frame);
  if (key === "t") return () => $("#note")?.focus();
  const button = $$("[data-key]").find(one => one.dataset.key === key && !one.hidden);
  return button && (() => (!repeat || button.closest("nav")) && button.click());
}
