"""What the checks share."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from robot_flywheel.envs.pool import EnvError
from robot_flywheel.sim.cell import Attempt
from robot_flywheel.sim.scenes import Scenes

BLANK = Scenes.numbered(48, "check")
COUNT = 13
"""A number of scenes that no channel's size is likely to share."""
Demonstrated: TypeAlias = Callable[[Scenes], list[Attempt]]
"""Runs the project's demonstrations in scenes, where they stand in for an expert."""
Verdict: TypeAlias = Literal["passed", "skipped", "warning", "failed"]


class Finding(NamedTuple):
    check: str
    status: Verdict
    message: str


class CheckFailed(Exception):
    """The cell fails a check. The message says what to change."""

    status: Verdict = "failed"


class CheckWarning(CheckFailed):
    """The cell may work. The message says what to look at."""

    status = "warning"


class CheckSkipped(CheckFailed):
    """It lacks something optional. The message says what follows from that."""

    status = "skipped"


def findings(
    checks: Iterable[tuple[str, Callable[[], str], bool]], describe: Callable[[Exception], str]
) -> Iterator[Finding]:
    """Each check has a name, and whether the rest need it to pass."""
    for name, check, needed in checks:
        try:
            finding = Finding(name, "passed", check())
        except CheckFailed as problem:
            finding = Finding(name, problem.status, str(problem))
        except Exception as error:  # noqa: BLE001 - whatever the user's own code raises
            finding = Finding(name, "failed", describe(error))
            needed |= isinstance(error, EnvError)  # its process has ended
        yield finding
        if needed and finding.status == "failed":
            return


def require(what: str, values: NDArray[Any], shape: tuple[int, ...]) -> None:
    if np.shape(values) != shape:
        raise CheckFailed(
            f"{what} has the shape {np.shape(values)} for {shape[0]} scenes. Make it {shape}."
        )
    if not np.isfinite(values).all():
        raise CheckFailed(f"{what} is not finite at the start. Look for a division by zero.")
