// The answers as the sheet that `flywheel ingest` reads.

/** As sheets/sheet.py writes it: no spreadsheet takes it for a formula, and reading undoes that. */
function csvCell(value) {
  const text = String(value).replace(/[\0-\x08\x0b-\x1f\x7f\x85]/g, " ").trim();
  return `"${text.replace(/^(?=['\s]*[=+\-@])/, "'").replaceAll('"', '""')}"`;
}

/** What a sheet saved now would say. An answer with no outcome is left out. */
const rowOf = answer => (answer.outcome ? JSON.stringify(cellsOf(answer)) : null);
const isUnsaved = answer => rowOf(answer) !== (answer.saved?.at(-1) ?? null);

/** Every answer so far, so each sheet replaces the one before. It notes that they were saved. */
function savedRows(answers, annotator) {
  return batch.episodes.flatMap(episode => {
    const answer = answers.get(episode), row = rowOf(answer);
    if (!row) return [];
    if (isUnsaved(answer)) answers.change(episode, { saved: [...answer.saved ?? [], row] });
    // A row that was delivered before adds nothing, so going back to one needs a new note.
    const { saved } = answers.get(episode), cells = JSON.parse(row);
    if (saved.indexOf(row) < saved.length - 1) cells.note += ` (answer ${saved.length})`;
    return { episode, annotator, ...cells, batch: batch.name, taxonomy_version: batch.asks.version };
  });
}

function download(file, rows) {
  const lines = [Object.keys(rows[0]), ...rows.map(row => Object.values(row).map(csvCell))];
  const sheet = new Blob(["\ufeff", ...lines.map(cells => `${cells.join(",")}\r\n`)], { type: "text/csv" });
  Object.assign(element("a", ""), { href: URL.createObjectURL(sheet), download: file }).click();
}
