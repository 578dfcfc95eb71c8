"""Whether a cell does what the flywheel expects of it, and if not, what to change."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from robot_flywheel.cells.checks.actuation import actuation, mocap_leaders
from robot_flywheel.cells.checks.behaviour import (
    determinism,
    following,
    randomisation,
    success_rule,
)
from robot_flywheel.cells.checks.camera import camera
from robot_flywheel.cells.checks.common import Demonstrated, Finding, findings
from robot_flywheel.cells.checks.declarations import model, shapes, units
from robot_flywheel.cells.registry import place_in
from robot_flywheel.sim.cell import Cell


def check_cell(cell: Cell, file: Path, demonstrated: Demonstrated | None = None) -> list[Finding]:
    """Checks that need the cell to run are left out once it is known not to."""
    follows = any(getattr(type(cell), one) is not getattr(Cell, one) for one in ("pose", "follow"))
    checks: list[tuple[str, Callable[[Cell], str], bool]] = [
        ("model", model, True),
        ("units", units, False),
        ("shapes", shapes, True),
        *([("actuation", actuation, True)] if _is_led(cell) else []),
        ("determinism", determinism, True),
        *([("camera", camera, False)] if cell.sight else []),
        ("randomisation", randomisation, False),
        *([("following", following, True)] if follows else []),
        ("success rule", partial(success_rule, demonstrated=demonstrated), False),
    ]

    def describe(error: Exception) -> str:
        said = error.args[0] if isinstance(error, KeyError) else error
        return f"{place_in(file, error)}: {said}".strip()

    bound = ((name, partial(check, cell), needed) for name, check, needed in checks)
    return list(findings(bound, describe))


def _is_led(cell: Cell) -> bool:
    try:
        return bool(mocap_leaders(cell.model))
    except Exception:  # noqa: BLE001 - the check of the model says what is wrong
        return False
