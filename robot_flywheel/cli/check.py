"""`check`."""

from pathlib import Path
from typing import Annotated

import typer
from rich.table import Table
from rich.text import Text

from robot_flywheel.cli.common import JsonFlag, ProjectOption, answer, out

_STYLES = {"passed": "green", "warning": "yellow", "failed": "red"}


def check(
    cell: Annotated[
        str | None, typer.Argument(help="A cell's file or name. Default: the project's.")
    ] = None,
    update: Annotated[
        bool,
        typer.Option("--update", help="First copy its job, channels and words to flywheel.yaml."),
    ] = False,
    project: ProjectOption = Path(),
    as_json: JsonFlag = False,
) -> None:
    """Test a cell, and say what to change. Exits with 2 if a check fails."""
    from robot_flywheel.services.checking import check_alone, check_project

    findings = check_alone(cell) if cell else check_project(project, update)
    passed = all(one.status != "failed" for one in findings)

    def show() -> None:
        table = Table.grid(padding=(0, 2))
        for one in findings:
            table.add_row(one.check, Text(one.status, _STYLES[one.status]), Text(one.message))
        out.print(table, soft_wrap=False)

    answer(as_json, {"passed": passed, "findings": [one._asdict() for one in findings]}, show)
    raise typer.Exit(0 if passed else 2)
