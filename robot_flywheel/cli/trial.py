"""`trial`."""

from pathlib import Path
from typing import Annotated

import typer

from robot_flywheel.cli.common import JsonFlag, ProjectOption, answer, out


def trial(
    robot: Annotated[
        str, typer.Option(help="The robot that runs them. Default: the project's only one.")
    ] = "",
    by_hand: Annotated[
        bool, typer.Option("--by-hand", help="Show each policy's code, for you to select it.")
    ] = False,
    operator: Annotated[str, typer.Option(help="Who supervises, for the recordings.")] = "",
    wait: Annotated[
        float, typer.Option(min=1, help="Seconds for the robot to start a selected trial.")
    ] = 300,
    project: ProjectOption = Path(),
    as_json: JsonFlag = False,
) -> None:
    """Guide an operator through the trials that the cycle is waiting for, and fill in the sheet."""
    from robot_flywheel.state.project import Project
    from robot_flywheel.trial_session.session import run_session

    summary = run_session(Project(project), robot or None, by_hand, operator or None, wait)
    answer(as_json, summary.model_dump(mode="json"), lambda: out.print(summary.message))
