"""Three published ways to weigh the frames of supervised episodes. None of them needs a label.

HG-DAgger (Kelly et al., 2019) keeps the frames in which a person drove. IWR (Mandlekar et al.,
2020) keeps the robot's too, and draws the two kinds equally. Sirius (Liu et al., 2023) does the
same, but all but drops the robot's last frames before each takeover.

The simulated frames stand for the papers' first demonstrations. The shares here are of the real
frames alone: with the simulated ones counted in, Sirius would give the robot a negative weight.
"""

from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np

from robot_flywheel.episodes.episode import Floats, Ints, Mask

Published: TypeAlias = Literal["hg-dagger", "iwr", "sirius"]

_ROBOT, _BEFORE, _PERSON = range(3)
_SHARES = {"hg-dagger": (0, 0, 1), "iwr": (0.5, 0, 0.5), "sirius": (0.498, 0.002, 0.5)}
_REACTION_FRAMES = 15


def published_weights(method: Published, takeovers: Sequence[Mask]) -> list[Floats]:
    """(T,) for each episode: a class's target share over its observed share."""
    classes = [_classes(one, _REACTION_FRAMES * (method == "sirius")) for one in takeovers]
    counts = sum((np.bincount(one, minlength=3) for one in classes), np.zeros(3))
    weights = np.array(_SHARES[method]) * counts.sum() / np.maximum(counts, 1)
    return [weights[one] for one in classes]


def _classes(takeover: Mask, before: int) -> Ints:
    classes = np.full(len(takeover), _ROBOT)
    for frame in np.flatnonzero(takeover[1:] & ~takeover[:-1]) + 1:
        classes[max(frame - before, 0) : frame] = _BEFORE
    classes[takeover] = _PERSON
    return classes
