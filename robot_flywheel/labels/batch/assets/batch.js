// The batch, as page_data.py wrote it. An episode is unpacked only when it is shown.

const batch = JSON.parse($("#batch").textContent);
const episodeSources = $$("script.episode");
const normals = batch.normals.map(unpackedMotion);

function episodeAt(position) {
  const episode = unpackedMotion(JSON.parse(episodeSources[position].textContent));
  return { ...episode, id: batch.episodes[position], normal: normals[episode.normal] };
}

function unpackedMotion(episode) {
  const { signals, drawing, frames } = episode;
  return {
    ...episode,
    signals: signals ? unpacked(signals, frames) : [],
    drawing: drawing && { ...drawing, poses: unpacked(drawing.poses, frames) },
  };
}

/** For each column: its range, its values at evenly spaced frames, and the one nearest a frame. */
function unpacked({ points, ranges, varies, codes }, frames) {
  const MISSING = 65535, bytes = atob(codes), step = (frames - 1) / (points - 1) || 1;
  return ranges.map(([low = NaN, high = low], column) => {
    const values = new Float64Array(points).fill(low), start = varies.indexOf(column) * points;
    for (let point = 0; start >= 0 && point < points; point++) {
      const at = 2 * (start + point), code = bytes.charCodeAt(at) + 256 * bytes.charCodeAt(at + 1);
      values[point] = code === MISSING ? NaN : low + (high - low) * code / (MISSING - 1);
    }
    const at = frame => values[Math.min(Math.round(frame / step), points - 1)];
    return { low, high, values, step, at };
  });
}

/**
 * The positions that one of a team labels. Each share runs on into the next, as far as it takes to
 * give the batch its second opinions. The batch is in random order, so those are a random sample.
 */
function shareOf(seat, team) {
  const all = batch.episodes.map((_, position) => position);
  if (team === 1) return all;
  const bounds = total => [seat - 1, seat].map(number => Math.floor(number * total / team));
  const [start, stop] = bounds(all.length), [before, after] = bounds(batch.asks.opinions - all.length);
  const own = [...all, ...all].slice(start, Math.min(stop + after - before, start + all.length));
  // Ids are digests, so this hides which ones a colleague has too.
  return own.sort((a, b) => (batch.episodes[a] < batch.episodes[b] ? -1 : 1));
}
