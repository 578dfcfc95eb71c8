"""Weights for a trainer that takes none: whole segments, repeated or dropped.

An episode's weights are cut into layers. Each layer is a run of frames that all weigh at least
so much, so it is as long as it can be, and a chunk of actions within it is what the robot did.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from robot_flywheel.episodes.episode import Episode, Floats, Ints, Mask


class Segment(NamedTuple):
    episode: Episode
    start: int
    stop: int
    weight: float

    @property
    def frames(self) -> int:
        return self.stop - self.start

    def cut(self) -> Episode:
        part = self.episode.part(self.start, self.stop)
        return replace(part, confidence=None, reported_success=None, pictures={})


def layers(episode: Episode, weights: Floats, shortest: int = 0) -> list[Segment]:
    """Segments whose weights add up to each frame's. None holds a frame that weighs nothing.

    One of under `shortest` frames takes in the frames after it, and then those before it.
    """
    spans: dict[tuple[int, int], float] = {}
    allowed, levels = list(_runs(weights > 0)), np.unique(weights[weights > 0])
    for level, height in zip(levels, np.diff(levels, prepend=0), strict=True):
        for start, stop in _runs(weights >= level):
            first, last = next(run for run in allowed if run[0] <= start < run[1])
            stop = min(max(stop, start + shortest), last)
            span = max(min(start, stop - shortest), first), stop
            spans[span] = spans.get(span, 0) + float(height)
    return [Segment(episode, *span, weight) for span, weight in spans.items()]


def copies(
    real: Sequence[Segment],
    simulated: Sequence[Segment],
    real_fraction: float,
    most_frames: int,
    seed: int,
) -> tuple[Ints, Ints]:
    """How often to write each, so that about `real_fraction` of the frames are real.

    The scarcer side is repeated, so nothing of full weight is dropped under `most_frames`.
    """
    share = real_fraction if real and simulated else float(bool(real))
    sides = (real, share), (simulated, 1 - share)
    needed = [_frames_for(side) / part for side, part in sides if side and part]
    total, chance = min(max(needed, default=0), most_frames), np.random.default_rng(seed)
    of_real, of_simulated = (_drawn(side, part * total, chance) for side, part in sides)
    return of_real, of_simulated


def _frames_for(segments: Sequence[Segment]) -> float:
    """That give one copy to a weight of 1, or to the heaviest if all are lighter."""
    heaviest = min(max(one.weight for one in segments), 1)
    return sum(one.weight * one.frames for one in segments) / heaviest


def _drawn(segments: Sequence[Segment], frames: float, chance: np.random.Generator) -> Ints:
    """Systematic sampling: each count is its expected value, rounded up or down without bias."""
    counts = np.zeros(len(segments), int)
    if not (segments and frames):
        return counts
    weights, lengths = np.array([(one.weight, one.frames) for one in segments]).T
    expected = weights * frames / (weights @ lengths)
    # By length, so that what rounding adds to one segment it takes from one like it.
    order = np.lexsort((chance.random(len(segments)), lengths))
    counts[order] = np.diff(np.floor(np.cumsum(expected[order]) + chance.random()), prepend=0)
    if not counts.any():
        counts[expected.argmax()] = 1
    return counts


def _runs(mask: Mask) -> Iterator[tuple[int, int]]:
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return zip(edges[::2], edges[1::2], strict=True)
