"""Whether a cell does what the flywheel expects of it, and if not, what to change."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from robot_flywheel.cells.checks.behaviour import (
    Demonstrated,
    determinism,
    following,
    randomisation,
    success_rule,
)
from robot_flywheel.cells.checks.camera import camera
from robot_flywheel.cells.checks.common import CheckFailed, CheckWarning
from robot_flywheel.cells.checks.declarations import model, shapes, units
from robot_flywheel.cells.registry import place_in
from robot_flywheel.sim.cell import Cell


class Finding(NamedTuple):
    check: str
    status: Literal["passed", "warning", "failed"]
    message: str


def check_cell(
    cell: Cell, file: Path, demonstrated: Demonstrated | None = None
) -> Iterator[Finding]:
    """Checks that need the cell to run are left out once it is known not to.

    `demonstrated` runs the project's demonstrations in scenes, if they stand in for an expert.
    """
    follows = any(getattr(type(cell), one) is not getattr(Cell, one) for one in ("pose", "follow"))
    checks: list[tuple[str, Callable[[Cell], str], bool]] = [
        ("model", model, True),
        ("units", units, False),
        ("shapes", shapes, True),
        ("determinism", determinism, True),
        *([("camera", camera, False)] if cell.sight else []),
        ("randomisation", randomisation, False),
        *([("following", following, True)] if follows else []),
        ("success rule", partial(success_rule, demonstrated=demonstrated), False),
    ]
    for name, check, needed in checks:
        try:
            finding = Finding(name, "passed", check(cell))
        except CheckFailed as problem:
            finding = Finding(
                name, "warning" if type(problem) is CheckWarning else "failed", str(problem)
            )
        except Exception as error:  # noqa: BLE001 - whatever the user's own code raises
            said = error.args[0] if isinstance(error, KeyError) else error
            finding = Finding(name, "failed", f"{place_in(file, error)}: {said}".strip())
        yield finding
        if needed and finding.status == "failed":
            return
