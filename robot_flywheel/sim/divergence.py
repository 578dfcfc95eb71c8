"""Physics that has stopped meaning anything, and how often that happened.

When its state runs away, MuJoCo goes back to the model's default pose and carries on. It also
zeroes controls that are not numbers, and drops contacts that it has no memory for. Its warning
counters are the only trace.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import mujoco
from mujoco.batch import Batch

from robot_flywheel.episodes.episode import Mask

DIVERGED = "diverged"
"""In place of one of the cell's failure modes."""
ADVICE = "Lower the model's time step or its gains, and see that every action is a number."
WARNINGS = [
    int(getattr(mujoco.mjtWarning, f"mjWARN_{name}"))
    for name in ("BADQPOS", "BADQVEL", "BADQACC", "BADCTRL", "CONTACTFULL", "CNSTRFULL")
]

_TALLY: ContextVar[Counter[bool]] = ContextVar("diverged")


def diverged_in(physics: Batch) -> Mask:
    """(B,): since the last reset, or by an error in the last call."""
    return physics.warning[:, WARNINGS, 1].any(axis=1) | (physics.status != 0)


@contextmanager
def tallied() -> Iterator[Counter[bool]]:
    """The episodes that the block simulates, by whether they diverged."""
    token = _TALLY.set(Counter())
    try:
        yield _TALLY.get()
    finally:
        _TALLY.reset(token)


def tally(diverged: Iterable[bool]) -> None:
    _TALLY.get(Counter()).update(diverged)


def describe(diverged: int, episodes: int) -> str:
    return (
        f"{diverged:,} of {episodes:,} simulated episodes diverged, so they count as failures and "
        f"do not train. {ADVICE}"
    )
