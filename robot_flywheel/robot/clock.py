"""When each step of an episode happened."""

import math
from numbers import Real
from time import monotonic

import numpy as np

from robot_flywheel.episodes.episode import Floats
from robot_flywheel.errors import InputError
from robot_flywheel.robot.periodic import WarnOnce

FASTEST = 1.1
"""A loop that outruns the project's rate by this factor is not in real time."""
FEWEST_STEPS = 5
"""Fewer do not show a loop's rate."""


class Clock:
    """The caller's timestamps, or else this machine's."""

    def __init__(self, fps: float, warn: WarnOnce) -> None:
        self._fps, self._warn = fps, warn
        self._callers = False

    def stamp(self, given: float | None, last: float | None) -> float:
        """`last` is the stamp of the step before, if there was one."""
        if last is None:
            self._callers = given is not None
        elif self._callers != (given is not None):
            raise InputError("Pass `timestamp` in every step of an episode, or in none.")
        if given is None:
            return monotonic()
        if not (isinstance(given, Real) and math.isfinite(given)):
            raise InputError(f"timestamp is {given!r}. Pass a number of seconds, on any clock.")
        if last is not None and given < last:
            raise InputError(
                f"timestamp is {given}, before the last step's {last}. Use a clock that only "
                "goes forward."
            )
        return float(given)

    def elapsed(self, stamps: Floats) -> Floats:
        """Seconds since the first step. A simulation or a replay is timed by counting steps."""
        measured, counted = stamps - stamps[0], np.arange(len(stamps)) / self._fps
        if self._callers or len(stamps) < FEWEST_STEPS or measured[-1] * FASTEST >= counted[-1]:
            return measured
        self._warn(
            "fast",
            f"{len(stamps)} steps took {measured[-1]:.3g} s, faster than {self._fps:g} Hz, "
            f"so they are recorded as {1 / self._fps:.3g} s apart. Pass `timestamp` to give the "
            "times yourself. On a real robot, slow the loop to the rate that the policy learnt.",
        )
        return counted
