"""Keeping a few corrections from being drowned by many demonstrations."""

from collections.abc import Iterable

import numpy as np

from robot_flywheel.training_set.samples import Sample

MOST_RAISED = 20.0
"""One short correction may be a slip of the hand, and must not become half of the data."""


def with_corrections_raised(samples: Iterable[Sample], share: float) -> list[Sample]:
    """The frames that a person drove in corrections get `share` of all that people drove.

    They are never lowered, so with no demonstrations nothing changes.
    """
    given = list(samples)
    corrected, shown = _driven(given)
    if not corrected or (factor := share / (1 - share) * shown / corrected) <= 1:
        return given
    factor = min(factor, MOST_RAISED)
    return [
        one._replace(weights=one.weights * np.where(one.episode.takeover, factor, 1))
        if _corrects(one)
        else one
        for one in given
    ]


def share_of_corrections(samples: Iterable[Sample]) -> float | None:
    """As they weigh now. None unless there are both corrections and demonstrations."""
    corrected, shown = _driven(samples)
    return corrected / (corrected + shown) if corrected and shown else None


def _corrects(sample: Sample) -> bool:
    return sample.episode.origin.purpose != "demonstration"


def _driven(samples: Iterable[Sample]) -> tuple[float, float]:
    """The weight of what people drove: in corrections, and in demonstrations."""
    weight = {True: 0.0, False: 0.0}
    for one in samples:
        weight[_corrects(one)] += float(one.weights[one.episode.takeover].sum())
    return weight[True], weight[False]
