"""Simulated annotators, who make mistakes."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from robot_flywheel.labels.answers import segment_cells
from robot_flywheel.labels.keypoints import keypoints_cell
from robot_flywheel.labels.label import Keypoint, Segment
from robot_flywheel.sim_site.description import Annotator

_HAND_PX = 0.6
"""The standard deviation of a careful mark, along each axis."""
_MISS_PX = (4, 12)
_OPPOSITE = {"left": "right", "right": "left"}


class Truth(NamedTuple):
    """What a careful viewer of an episode would see."""

    failure_mode: str | None
    """None for a success."""
    onset: int | None
    frames: int
    segments: Sequence[tuple[str, str, int, int]]
    keypoints: Mapping[str, tuple[float, float]] = {}
    """The pixels of the keypoints and landmarks that can be seen in the first frame."""
    diverged: bool = False
    """Its physics ran away, which nobody could overlook."""


def annotate(
    truth: Truth,
    annotator: Annotator,
    modes: Sequence[str],
    quarter: int,
    rng: np.random.Generator,
    wanted: Collection[str] = (),
    size: tuple[float, float] = (np.inf, np.inf),
) -> dict[str, object]:
    """The cells of a label sheet's row. `wanted` points are marked in a picture of this `size`."""
    if truth.diverged:
        seen_by = {"annotator": annotator.name, "exclude": "x"}
        return {**seen_by, "outcome": "failure", "failure_mode": truth.failure_mode}
    error_rate = annotator.error_rate + annotator.drift_per_quarter * (quarter - 1)
    cells = {"annotator": annotator.name} | _judge(truth, error_rate, modes, rng)
    if seen := {name: xy for name, xy in truth.keypoints.items() if name in wanted}:
        cells["keypoints"] = keypoints_cell(_mark(seen, error_rate, size, rng))
    return cells


def _mark(
    seen: Mapping[str, tuple[float, float]],
    error_rate: float,
    size: tuple[float, float],
    rng: np.random.Generator,
) -> list[Keypoint]:
    """At the error rate, a picture has left and right swapped, or one point far off."""
    names = sorted(seen)
    marks = np.array([seen[name] for name in names]) + rng.normal(0, _HAND_PX, (len(names), 2))
    if rng.random() < error_rate:
        if _OPPOSITE.keys() <= seen.keys() and rng.random() < 0.5:
            names = [_OPPOSITE.get(name, name) for name in names]
        else:
            angle, reach = rng.uniform(0, 2 * np.pi), rng.uniform(*_MISS_PX)
            marks[rng.integers(len(names))] += reach * np.array([np.cos(angle), np.sin(angle)])
    marks = marks.clip(0, np.subtract(size, 1)).round(1)
    return [Keypoint(name, x, y) for name, (x, y) in zip(names, marks.tolist(), strict=True)]


def _judge(
    truth: Truth, error_rate: float, modes: Sequence[str], rng: np.random.Generator
) -> dict[str, object]:
    """Naming a failure is twice as hard as seeing it."""
    failed = (truth.failure_mode is not None) != (rng.random() < error_rate)
    # Every mark is early or late by the same frame or two, so that neighbours still meet.
    lag = int(rng.integers(-1, 3))
    moved = [
        Segment._make((track, name, start and start + lag, min(stop + lag, truth.frames)))
        for track, name, start, stop in truth.segments
    ]
    marked = [segment for segment in moved if segment.start < segment.stop]
    cells: dict[str, object] = {**segment_cells(marked)}
    if not failed:
        return cells | {"outcome": "success"}
    named_rightly = truth.failure_mode is not None and rng.random() >= 2 * error_rate
    onset = None if truth.onset is None else truth.onset + rng.normal(0, 2)
    return cells | {
        "outcome": "failure",
        "failure_mode": truth.failure_mode if named_rightly else str(rng.choice(modes)),
        "onset": None if onset is None else int(np.clip(onset, 0, truth.frames - 1)),
    }
