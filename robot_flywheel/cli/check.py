"""`check`."""

from pathlib import Path
from typing import Annotated

import typer
from rich.table import Table
from rich.text import Text

from robot_flywheel.cli.common import JsonFlag, ProjectOption, answer, out
from robot_flywheel.cli.environment import (
    EnvOption,
    ExpertOption,
    FpsOption,
    PythonOption,
    env_settings,
)
from robot_flywheel.errors import InputError

_STYLES = {"passed": "green", "skipped": "dim", "warning": "yellow", "failed": "red"}


def check(
    cell: Annotated[
        str | None, typer.Argument(help="A cell's file or name. Default: the project's.")
    ] = None,
    update: Annotated[
        bool,
        typer.Option("--update", help="First copy its job, channels and words to flywheel.yaml."),
    ] = False,
    env: EnvOption = None,
    expert: ExpertOption = None,
    env_python: PythonOption = None,
    fps: FpsOption = None,
    project: ProjectOption = Path(),
    as_json: JsonFlag = False,
) -> None:
    """Test a cell or an environment, and say what to change. Exits with 2 if a check fails."""
    from robot_flywheel.services.checking import check_alone, check_project

    simulation = env_settings(env, expert, env_python, fps)
    if (simulation and (cell or update)) or (fps is not None and not env):
        raise InputError("--env goes with no cell and no --update, and --fps goes with --env.")
    simulation = {"cell": cell} if cell else simulation
    findings = check_alone(**simulation) if simulation else check_project(project, update)
    passed = all(one.status != "failed" for one in findings)

    def show() -> None:
        table = Table.grid(padding=(0, 2))
        for one in findings:
            table.add_row(one.check, Text(one.status, _STYLES[one.status]), Text(one.message))
        out.print(table, soft_wrap=False)

    answer(as_json, {"passed": passed, "findings": [one._asdict() for one in findings]}, show)
    raise typer.Exit(0 if passed else 2)
