"""Simulated annotators, who make mistakes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from robot_flywheel.labels.answers import segment_cells
from robot_flywheel.labels.label import Segment
from robot_flywheel.standin.description import Annotator


class Truth(NamedTuple):
    """What a careful viewer of an episode would see."""

    failure_mode: str | None
    """None for a success."""
    onset: int | None
    frames: int
    segments: Sequence[tuple[str, str, int, int]]


def annotate(
    truth: Truth,
    annotator: Annotator,
    modes: Sequence[str],
    quarter: int,
    rng: np.random.Generator,
) -> dict[str, object]:
    """The cells of a label sheet's row. Naming a failure is twice as hard as seeing it."""
    error_rate = annotator.error_rate + annotator.drift_per_quarter * (quarter - 1)
    failed = (truth.failure_mode is not None) != (rng.random() < error_rate)
    # Every mark is early or late by the same frame or two, so that neighbours still meet.
    lag = int(rng.integers(-1, 3))
    moved = [
        Segment._make((track, name, start and start + lag, min(stop + lag, truth.frames)))
        for track, name, start, stop in truth.segments
    ]
    marked = [segment for segment in moved if segment.start < segment.stop]
    cells: dict[str, object] = {"annotator": annotator.name, **segment_cells(marked)}
    if not failed:
        return cells | {"outcome": "success"}
    named_rightly = truth.failure_mode is not None and rng.random() >= 2 * error_rate
    onset = None if truth.onset is None else truth.onset + rng.normal(0, 2)
    return cells | {
        "outcome": "failure",
        "failure_mode": truth.failure_mode if named_rightly else str(rng.choice(modes)),
        "onset": None if onset is None else int(np.clip(onset, 0, truth.frames - 1)),
    }
