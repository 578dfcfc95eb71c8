// The instructions, which ask who is labelling, and what to do with a saved sheet.

/** Calls `begin` with the name, the size of the team and the person's number in it. */
function showStart(known, normal, begin) {
  const [dialog, name, team, seat] = ["#start", "#name", "#team", "#seat"].map(id => $(id));
  const example = new Player($("#example"), () => {});
  example.open(normal ? [[normal, "A normal episode."]] : []);
  $("#example").onclick = () => example.toggle();
  if (known.name) [name.value, team.value, seat.value] = [known.name, known.team, known.seat];
  dialog.oninput = () => {
    name.setCustomValidity(nameProblem(name.value));
    seat.max = team.value;
    seat.parentNode.hidden = seat.disabled = !(team.value > 1);
  };
  dialog.oninput();
  $("form", dialog).onsubmit = () => {
    example.open([]);
    begin({ name: name.value.trim(), team: +team.value, seat: seat.disabled ? 1 : +seat.value });
  };
  dialog.onkeydown = event => {
    if (event.key !== "Escape") return;
    event.preventDefault();
    $("form", dialog).requestSubmit();
  };
  dialog.showModal();
}

function nameProblem(name) {
  const { people, barred, adjudication } = batch.asks;
  if (!name.trim()) return "Give your name, spelt the same way each time.";
  if (isAmong(name, barred)) return "Your labels are paused, so someone else must settle these.";
  return adjudication || !people.length || isAmong(name, people) ? "" : `This batch is for ${people.join(" or ")}.`;
}

function saveSheet(answers, name, share) {
  const rows = savedRows(answers, name), left = share.filter(id => !answers.get(id).outcome).length;
  // A browser renames a download whose name is taken, and the command would then deliver the old one.
  const moment = new Date().toISOString().replace(/\D/g, "");
  const file = `${batch.name}-${personKey(name)}-${moment}`.replace(/[^\p{L}\p{N}]+/gu, "-") + ".csv";
  if (rows.length) download(file, rows);
  $("#saved h2").textContent = rows.length ? `Saved ${counted(rows.length, "label")}` : "Nothing to save yet";
  $("#saved-count").textContent = left
    ? `Left out, with no outcome yet: ${counted(left, "episode")}. You can go on and save again.`
    : "Every episode has its outcome. Thank you.";
  $("#delivery").hidden = !rows.length;
  $("#file").textContent = file;
  $("#command").textContent = `flywheel ingest ~/Downloads/${file}`;
  // A page that is still in its outbox knows where the store is.
  const [, store] = decodeURIComponent(location.pathname).match(/^(?:\/(?=\w:))?(.*)\/outbox\/batches\//) ?? [];
  $("#inbox").textContent = batch.inbox ? `${batch.inbox}/` : `${store ? `${store}/` : ""}inbox/labels/`;
  $("#saved").showModal();
}
