"""A bounded random sample of the frames of any number of episodes, taken in one pass."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from robot_flywheel.episodes.episode import Episode, Floats, Ints, Mask
from robot_flywheel.errors import InputError
from robot_flywheel.value.history import history

MOST_NUMBERS = 10_000_000
"""40 MB, and up to three times that while it is being thinned."""
_START_ODDS = 20
"""How much likelier a first frame is to be kept. What a scene promises is asked most often."""


class Known(NamedTuple):
    """An episode that has an outcome."""

    id: str
    task: str | None
    release: str | None
    success: bool
    seconds: float


class FrameSample(NamedTuple):
    known: list[Known]
    rows: Floats
    """(M, F) from `history`."""
    episode: Ints
    """(M,) each row's place in `known`."""
    first: Mask
    """(M,) whether it is its episode's first frame."""


def sample_frames(
    outcomes: Iterable[tuple[Episode, bool | None]], rng: np.random.Generator
) -> FrameSample:
    """Each frame draws a key, and the lowest keys stay.

    A frame's chance does not depend on its episode's length. Failures often run longer, so equal
    shares for episodes would make every start look better than it is.
    """
    known: list[Known] = []
    parts: list[tuple[np.ndarray, ...]] = []
    limit, held, width = 1.0, 0, None
    for episode, success in outcomes:
        # From a takeover on, the outcome is no longer the policy's.
        own = int(episode.takeover.argmax()) if episode.takeover.any() else len(episode)
        if success is None or not own:
            continue
        keys = rng.random(own)
        keys[0] /= _START_ODDS
        frames = np.flatnonzero(keys <= limit)
        rows = history(episode, frames)
        if rows.shape[1] != (width := width or rows.shape[1]):
            raise InputError(f"{episode.id} has other channels than {known[0].id}.")
        parts.append((keys[frames], rows, np.full(len(frames), len(known)), frames == 0))
        seconds, origin = float(episode.timestamps[-1] - episode.timestamps[0]), episode.origin
        good = bool(success) and own == len(episode)
        known.append(Known(episode.id, origin.task, origin.release, good, seconds))
        if (held := held + rows.size) > 1.5 * MOST_NUMBERS:
            parts = [_lowest(parts, MOST_NUMBERS // width)]
            limit, held = parts[0][0].max(), parts[0][1].size
    if width is None:
        return FrameSample([], np.zeros((0, 1), np.float32), np.zeros(0, int), np.zeros(0, bool))
    return FrameSample(known, *_lowest(parts, MOST_NUMBERS // width)[1:])


def _lowest(parts: list[tuple[np.ndarray, ...]], most: int) -> tuple[np.ndarray, ...]:
    """The columns joined, and cut to the rows with the lowest keys, which are the first column."""
    columns = [np.concatenate(column) for column in zip(*parts, strict=True)]
    parts.clear()
    kept = np.sort(np.argsort(columns[0])[:most])
    return tuple(column[kept] for column in columns)
