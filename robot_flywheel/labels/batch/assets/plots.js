// The scrubber and the plots, which share one axis of frames. Dragging on any of them seeks.

const FEW_SIGNALS = 5, WITH_NO_VIDEO = 8;
let readOuts = [];

const across = (frame, episode) => `${100 * Math.min(frame / (episode.frames - 1 || 1), 1)}%`;

/** Its channel, unless the name repeats that, then its name and unit. */
function nameOf(signal) {
  const [channel, name, unit] = batch.signals[signal];
  return [name.startsWith(channel) ? "" : channel, name, unit];
}

/** To three digits of the range. */
function figure(value, { low, high }) {
  if (Number.isNaN(value)) return "none";
  const digits = clamp(2 - Math.floor(Math.log10(high - low || Math.abs(value) || 1)), 0, 12);
  return String(Number(value.toFixed(digits)));
}

function stretch(className, [start, stop], episode, text = "") {
  const made = Object.assign(element("i", className, text), { title: text });
  made.style.left = across(start, episode);
  if (stop) made.style.right = `calc(100% - ${across(stop, episode)})`;
  return made;
}

function row(label, episode, seek, ...marks) {
  const lane = element("div", "lane", ...marks, element("i", "cursor"));
  onDrag(lane, ({ clientX }) => {
    const { left, width } = lane.getBoundingClientRect();
    seek(Math.round((clientX - left) / width * (episode.frames - 1)));
  });
  return element("div", "row", element("div", "label", ...label), lane);
}

/** On the plots, a takeover of the whole episode would only be in the way. */
function moments(episode, onScrubber) {
  const throughout = ([start, stop]) => stop - start === episode.frames;
  const named = frames => (throughout(frames) ? "a person drove throughout" : "takeover");
  return [
    ...episode.takeovers.filter(frames => onScrubber || !throughout(frames))
      .map(frames => stretch("takeover", frames, episode, onScrubber ? named(frames) : "")),
    ...(episode.hint === null ? [] : [stretch("hint", [episode.hint], episode)]),
  ];
}

/** `onsets` holds each marked frame with its label, and `tracks` each track's segments. */
function showTracks(episode, onsets, tracks, seek) {
  const marks = onsets.map(([frame, text]) => stretch("onset", [frame], episode, text));
  const length = `${(episode.frames / batch.fps).toFixed(1)} s, ${counted(episode.frames, "frame")}`;
  $("#tracks").replaceChildren(
    row([length], episode, seek, ...moments(episode, true), ...marks),
    ...tracks.map(([track, segments]) => row([track], episode, seek,
      ...segments.map(({ name, first, last }) => stretch("segment", [first, last + 1], episode, name)))),
  );
}

function showPlots(episode, seek) {
  const { signals, order, normal } = episode, all = isPressed($("#all-signals"));
  const compared = isPressed($("#compare")) ? normal?.signals : null;
  // One that stays still where it normally moves, as a grip that never takes, is worth a plot.
  const moves = at => [signals, normal?.signals].some(own => own && own[at].high > own[at].low);
  const moving = order.filter(moves);
  const few = episode.clip || episode.drawing ? FEW_SIGNALS : WITH_NO_VIDEO;
  readOuts = [];
  $("#plots").replaceChildren(...moving.slice(0, all ? Infinity : few).map(at => {
    const [channel, name, unit] = nameOf(at), value = element("output", "");
    const [drawing, range] = plot(episode, signals[at], compared?.[at]);
    readOuts.push(frame => { value.value = `${figure(signals[at].at(frame), range)} ${unit}`; });
    const axis = [range.high, range.low].map(end => element("span", "", figure(end, range)));
    const label = [element("span", "", `${channel} `, element("b", "", name)), value];
    return row(label, episode, seek, ...moments(episode), drawing, element("small", "", ...axis));
  }));
  const constants = signals.flatMap((signal, at) => {
    const [channel, name, unit] = nameOf(at);
    return moves(at) ? [] : `${channel} ${name} ${figure(signal.low, signal)} ${unit}`.trim();
  });
  $("#constants").textContent = all && constants.length ? `Constant: ${constants.join(", ")}.` : "";
  $("#all-signals span").textContent = `All ${signals.length} signals`;
  $("#compare").hidden = !normal;
  $("#legend").textContent = normal
    ? `Signals that differ most from normal come first.${compared ? " Normal is dashed." : ""}`
    : "This task has no normal episode yet. Signals that differ most from the batch's come first.";
}

function plot(episode, own, normal) {
  const ends = [own, normal].flatMap(signal => [signal?.low, signal?.high]).filter(Number.isFinite);
  const low = Math.min(...ends), high = Math.max(...ends);
  const line = ({ values, step }, name) => svgElement("path", {
    class: name,
    d: Array.from(values, (value, point) => {
      const pen = point && !Number.isNaN(values[point - 1]) ? "L" : "M";
      const down = 50 + 84 * ((low + high) / 2 - value) / (high - low);
      return Number.isNaN(down) ? "" : `${pen}${Math.round(point * step)} ${down.toFixed(1)}`;
    }).join(""),
  });
  const box = { viewBox: `0 0 ${episode.frames - 1 || 1} 100`, preserveAspectRatio: "none" };
  return [svgElement("svg", box, ...(normal ? [line(normal, "normal")] : []), line(own, "own")), { low, high }];
}

function showFrame(episode, frame) {
  $("#evidence").style.setProperty("--at", across(frame, episode));
  $("#frame").textContent = frame;
  $("#time").textContent = `${(frame / batch.fps).toFixed(2)} s`;
  readOuts.forEach(show => show(frame));
}
