"""`gaps`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Table

from robot_flywheel.cli.common import JsonFlag, ProjectOption, answer, out
from robot_flywheel.errors import InputError

if TYPE_CHECKING:
    from robot_flywheel.calibration.gaps import GapReport


def gaps(
    project: ProjectOption = Path(),
    cycle: Annotated[int | None, typer.Option(help="Default: the latest that has one.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Show what the simulator was trained on, against what was measured at the site."""
    from robot_flywheel.calibration.gaps import GAPS, GapReport
    from robot_flywheel.schema import parse_json
    from robot_flywheel.state.project import Project

    found = Project(project)
    reports = {
        one.number: stage.outputs[GAPS]
        for one in found.record().cycles
        if (stage := one.stages.get("calibrate")) and GAPS in stage.outputs
    }
    if not reports:
        raise InputError(
            "No cycle has measured the simulator yet. That needs a cell, and comes after the "
            "labels: see `flywheel status`."
        )
    number = max(reports) if cycle is None else cycle
    if number not in reports:
        raise InputError(f"Cycle {number} has no gap report. These have: {sorted(reports)}.")
    report = parse_json(GapReport, found.objects.get(reports[number]), GAPS)
    answer(as_json, {"cycle": number, **report.model_dump()}, lambda: _show(number, report))


def _show(cycle: int, report: "GapReport") -> None:
    from robot_flywheel.calibration.gaps import COLUMNS

    out.print(f"Cycle {cycle}, on {', '.join(report.robots)}", style="bold")
    table = Table(*COLUMNS, box=None, pad_edge=False)
    for gap in report.gaps:
        table.add_row(*gap.cells())
    out.print(table)
    out.print(" ".join(report.notes()))
