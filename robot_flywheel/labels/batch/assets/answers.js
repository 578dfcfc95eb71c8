// One annotator's answers to this batch, kept in the browser.

const personKey = name => name.trim().split(/\s+/).join(" ").toLowerCase();
const isAmong = (name, names) => names.map(personKey).includes(personKey(name));

/** Each value has a key of its own, so two tabs do not overwrite each other's answers. */
class Kept {
  #values = new Map();

  constructor(...scope) {
    this.scope = ["robot-flywheel", 1, batch.project, batch.name, ...scope];
    addEventListener("storage", ({ key }) => this.#values.delete(key));
  }

  get(name) {
    const key = JSON.stringify([...this.scope, name]);
    if (!this.#values.has(key)) this.#values.set(key, this.#trying(() => JSON.parse(localStorage.getItem(key))));
    return this.#values.get(key) ?? {};
  }

  change(name, changes) {
    const key = JSON.stringify([...this.scope, name]), value = { ...this.get(name), ...changes };
    this.#values.set(key, value);
    this.#trying(() => localStorage.setItem(key, JSON.stringify(value)));
  }

  /** Storage may be full, or switched off. */
  #trying(access) {
    try {
      return access();
    } catch {
      $("#not-kept").hidden = false;
      onbeforeunload = event => event.preventDefault();
    }
  }
}

const wentWrong = answer => ["failure", "recovered"].includes(answer.outcome);

/** The cells of an answer's row. Only what went wrong has a failure mode or an onset. */
function cellsOf(answer) {
  const counting = wentWrong(answer) ? answer : { ...answer, failure_mode: null, onset: null };
  return Object.fromEntries(batch.asks.columns.map(column => [column, counting[column] ?? ""]));
}
