"""Whether a policy does worse than a reference on a fixed set of scenes that both have run."""

import math

import numpy as np
from scipy.special import ndtr

from robot_flywheel.episodes.episode import Mask
from robot_flywheel.schema import Frozen


class Drop(Frozen):
    scenes: int
    candidate: float
    reference: float
    lost: int
    """Scenes in which only the reference did well."""
    gained: int
    p_value: float
    """One-sided, against a fall of just the margin."""


def drop_between(candidate: Mask, reference: Mask, margin: float) -> Drop:
    """Tango's score test for paired proportions. Both are (N,), true where a scene went well."""
    n = len(candidate)
    lost, gained = int(np.sum(reference & ~candidate)), int(np.sum(candidate & ~reference))
    # The likeliest chance of gaining a scene, were the true fall equal to the margin.
    linear = (2 * n - lost + gained) * margin - lost - gained
    gain = (math.sqrt(linear**2 + 8 * n * gained * margin * (1 - margin)) - linear) / (4 * n)
    variance = n * (2 * gain + margin * (1 - margin))
    # Half a scene for continuity: the counts are small, and the test must not reject too often.
    excess = lost - gained - n * margin - 0.5
    return Drop(
        scenes=n,
        candidate=candidate.mean(),
        reference=reference.mean(),
        lost=lost,
        gained=gained,
        p_value=ndtr(-excess / math.sqrt(variance)) if variance > 0 else 1,
    )
