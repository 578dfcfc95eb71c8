// Phases, events and gripper states, as the text of a sheet's cell: `reach 0-39; grasp 40-55`.

function segmentsIn(text) {
  return (text ?? "").split(/[;,]/).filter(part => part.trim()).map(part => {
    const [, name, first, last = first] = part.trim().match(/^(.+?)\s+(\d+)(?:\s*-\s*(\d+))?$/) ?? [];
    return { name, first: Number(first), last: Number(last) };
  });
}

function segmentsText(segments) {
  return segments.sort((a, b) => a.first - b.first)
    .map(({ name, first, last }) => `${name} ${first}${last > first ? `-${last}` : ""}`).join("; ");
}

/** Why typed segments would be refused, or nothing. */
function segmentsProblem(segments, names, frames) {
  const sound = ({ name, first, last }) => names.includes(name) && first <= last && last < frames;
  return segments.every(sound) ? ""
    : `Not kept. Write NAME FIRST-LAST, with ; between several, and frames from 0 to ${frames - 1}.`;
}

/** An event takes one frame. Anything else lasts until the next begins, and ends the one before. */
function withSegment(segments, track, name, frame, frames) {
  if (track === "event") {
    const others = segments.filter(one => one.name !== name || one.first !== frame);
    return others.length < segments.length ? others : [...others, { name, first: frame, last: frame }];
  }
  const before = segments.filter(one => one.first < frame), after = segments.filter(one => one.first > frame);
  return [
    ...before.map(one => ({ ...one, last: Math.min(one.last, frame - 1) })),
    { name, first: frame, last: Math.min(frames, ...after.map(one => one.first)) - 1 },
    ...after,
  ];
}
