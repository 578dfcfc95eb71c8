// Which episode is shown, and to whom.

const settings = new Kept();
let person = null, answers = null, share = batch.episodes.map((_, position) => position);
let place = 0, episode = null;

const player = new Player($("#views"), frame => {
  $("#play").textContent = player.playing ? "Pause" : "Play";
  showFrame(episode, frame);
});
const seek = frame => player.seek(frame);
const sharedIds = () => share.map(position => batch.episodes[position]);
const isParty = ({ answers: given }) =>
  isAmong(person.name, given.map(one => one.annotator)) && !isAmong(person.name, batch.asks.people);

function goTo(wanted) {
  document.activeElement.blur();
  place = clamp(wanted, 0, share.length - 1);
  episode = episodeAt(share[place]);
  answers?.change("place", { episode: episode.id });
  $("#number").value = place + 1;
  $("#count").textContent = share.length;
  $("#task").textContent = episode.task || batch.job;
  $("#reason").textContent = episode.reason;
  $("#episode").textContent = episode.scene ?? episode.id;
  $("#go-to-hint").hidden = episode.hint === null;
  $("#go-to-hint span").textContent = episode.hint === null ? "" : `Suspected: frame ${episode.hint}`;
  $("#unfilmed").hidden = Boolean(episode.clip || episode.drawing || episode.picture);
  showDispute(episode, seek);
  player.open([[episode, "This episode."], ...(episode.normal ? [[episode.normal, "Normal."]] : [])]);
  showComparison();
  showAnswer();
}

function showComparison() {
  player.views.slice(1).forEach(view => { view.figure.hidden = !isPressed($("#compare")); });
  showPlots(episode, seek);
  player.show();
}

function showAnswer() {
  const answer = answers?.get(episode.id), cells = answer ? cellsOf(answer) : {};
  const onsets = [...episode.answers.map(one => [one.onset, one.annotator]), [cells.onset, "onset"]];
  const tracks = trackInputs.map(({ dataset: { track } }) => [track, segmentsIn(cells[track])]);
  showTracks(episode, onsets.filter(([frame]) => Number.isInteger(frame)), tracks.filter(([, own]) => own.length), seek);
  if (!answer) return;
  $("#form").disabled = isParty(episode);
  $("#party").hidden = !isParty(episode);
  showForm(episode, answer, player, changes => {
    answers.change(episode.id, changes);
    showAnswer();
  });
  showProgress();
}

function showProgress() {
  const given = sharedIds().map(id => answers.get(id)), unsaved = given.filter(isUnsaved).length;
  $("#progress").textContent = `${given.filter(one => one.outcome).length} of ${share.length} labelled`
    + (unsaved ? `, ${unsaved} not in a saved sheet` : "");
  given.forEach(({ outcome = "" }, at) => { $("#strip").children[at].className = at === place ? `${outcome} here` : outcome; });
}

/** The next with no outcome, going round. After the last, the sheet is saved. */
function goOn() {
  const later = share.map((_, step) => (place + 1 + step) % share.length);
  const next = later.find(at => !answers.get(batch.episodes[share[at]]).outcome && !isParty(episodeAt(share[at])));
  if (next === undefined) save();
  else goTo(next);
}

function save() {
  document.activeElement.blur();
  seek(player.frame);
  saveSheet(answers, person.name, sharedIds());
  showProgress();
}

function begin(who) {
  settings.change("person", who);
  history.replaceState(who, ""); // this tab's own, since someone else may be labelling in another
  person = who;
  answers = new Kept("answers", personKey(who.name));
  share = shareOf(who.seat, Math.min(who.team, batch.episodes.length));
  $("#signed").textContent = who.name;
  $("#strip").replaceChildren(...share.map((_, at) => Object.assign(element("i", ""), { onclick: () => goTo(at) })));
  goTo(sharedIds().indexOf(answers.get("place").episode));
}

function help() {
  seek(player.frame);
  showStart(person ?? settings.get("person"), episode.normal, begin);
}

$("#previous").onclick = () => goTo(place - 1);
$("#following").onclick = () => goTo(place + 1);
$("#number").onchange = ({ target }) => goTo(Math.round(target.value) - 1);
$("#play").onclick = () => player.toggle();
$("#back").onclick = () => seek(player.frame - 1);
$("#forward").onclick = () => seek(player.frame + 1);
$("#go-to-hint").onclick = () => seek(episode.hint);
$("#speed").onchange = ({ target }) => {
  player.speed = Number(target.value);
  target.blur();
};
for (const option of $$(".options button")) {
  option.onclick = () => {
    option.ariaPressed = !isPressed(option);
    showComparison();
  };
}
listenForKeys(player);

if (batch.asks) {
  $("#next").onclick = goOn;
  $("#save").onclick = save;
  $("#help").onclick = help;
  addEventListener("storage", () => answers && showAnswer());
}
// Anything but a reload asks for the name, since it may be the next person's turn at this browser.
const returning = history.state, [{ type: arrival }] = performance.getEntriesByType("navigation");
if (arrival === "reload" && returning && !nameProblem(returning.name)) {
  begin(returning);
} else {
  goTo(0);
  if (batch.asks) help();
}
