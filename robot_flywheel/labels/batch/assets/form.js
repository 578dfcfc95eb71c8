// The questions about one episode. Nothing is filled in beforehand.

const trackInputs = $$("[data-track]");

/** `change` takes the cells that an answer changes. */
function showForm(episode, answer, player, change) {
  const cells = cellsOf(answer), failing = wentWrong(answer) ? {} : { outcome: "failure" };
  for (const group of $$(".choices")) {
    const column = group.id, input = trackInputs.find(one => one.dataset.track === column);
    const names = $$("button", group).map(button => {
      const { value } = button.dataset, chosen = cells[column] === value;
      if (!input) button.ariaPressed = chosen;
      button.onclick = () => {
        if (input) {
          const segments = withSegment(segmentsIn(cells[column]), column, value, player.frame, episode.frames);
          change({ [column]: segmentsText(segments) });
        } else if (column === "outcome") {
          change({ outcome: value });
        } else {
          change({ [column]: chosen ? null : value, ...(column === "failure_mode" && failing) });
        }
      };
      return value;
    });
    if (input) showTyped(input, cells[column], names, episode, text => change({ [column]: text }));
  }

  $("#onset").ariaPressed = cells.onset !== "";
  $("#onset span").textContent = cells.onset === "" ? "Onset at this frame" : `Onset: frame ${cells.onset}`;
  $("#onset").onclick = () => {
    player.seek(player.frame);
    change({ onset: cells.onset === player.frame ? null : player.frame, ...failing });
  };
  $("#exclude").ariaPressed = Boolean(cells.exclude);
  $("#exclude").onclick = () => change({ exclude: cells.exclude ? null : "yes" });
  if ($("#note").value !== cells.note) $("#note").value = cells.note;
  $("#note").oninput = ({ target }) => change({ note: target.value });
  $("#suggested").hidden = !Object.keys(episode.suggested).length;
  $("#suggested").onclick = () => change(episode.suggested);
  showKeypoints(episode, cells.keypoints, change);
}

function showTyped(input, text, names, episode, change) {
  input.value = text;
  input.setCustomValidity("");
  input.onchange = () => {
    const segments = segmentsIn(input.value);
    input.setCustomValidity(segmentsProblem(segments, names, episode.frames));
    if (input.reportValidity()) change(segmentsText(segments));
  };
}

/** The answers so far, in an adjudication. The columns in which they differ are marked. */
function showDispute({ answers }, seek) {
  const rows = answers.map(({ annotator, outcome, failure_mode, onset, exclude, note }) =>
    [annotator, outcome === "unknown" ? "unsure" : outcome, failure_mode, onset, exclude ? "yes" : null, note]);
  const differs = column => [1, 2, 4].includes(column) && new Set(rows.map(cells => cells[column])).size > 1;
  const shown = cell => typeof cell === "number"
    ? Object.assign(element("button", "", `frame ${cell}`), { onclick: () => seek(cell) })
    : cell ?? "";
  $("#dispute").hidden = !rows.length;
  $("#dispute tbody").replaceChildren(...rows.map(cells => element("tr", "",
    ...cells.map((cell, column) => element("td", differs(column) ? "differs" : "", shown(cell))))));
}
