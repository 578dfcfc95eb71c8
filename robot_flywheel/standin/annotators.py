"""Simulated annotators, who make mistakes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from robot_flywheel.standin.description import Annotator


class Truth(NamedTuple):
    """What a careful viewer of an episode would see."""

    failure_mode: str | None
    """None for a success."""
    onset: int | None
    frames: int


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
    if not failed:
        return {"annotator": annotator.name, "outcome": "success"}
    named_rightly = truth.failure_mode is not None and rng.random() >= 2 * error_rate
    onset = None if truth.onset is None else truth.onset + rng.normal(0, 2)
    return {
        "annotator": annotator.name,
        "outcome": "failure",
        "failure_mode": truth.failure_mode if named_rightly else str(rng.choice(modes)),
        "onset": None if onset is None else int(np.clip(onset, 0, truth.frames - 1)),
    }
