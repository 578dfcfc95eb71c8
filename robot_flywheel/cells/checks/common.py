"""What the checks share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from robot_flywheel.sim.scenes import Scenes

BLANK = Scenes.numbered(48, "check")
COUNT = 13
"""A number of scenes that no channel's size is likely to share."""


class CheckFailed(Exception):
    """The cell fails a check. The message says what to change."""


class CheckWarning(CheckFailed):
    """The cell may work. The message says what to look at."""


def require(what: str, values: NDArray[Any], shape: tuple[int, ...]) -> None:
    if np.shape(values) != shape:
        raise CheckFailed(
            f"{what} has the shape {np.shape(values)} for {shape[0]} scenes. Make it {shape}."
        )
    if not np.isfinite(values).all():
        raise CheckFailed(f"{what} is not finite at the start. Look for a division by zero.")
