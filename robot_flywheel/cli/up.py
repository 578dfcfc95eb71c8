"""`up`."""

import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from robot_flywheel import progress
from robot_flywheel.cli.common import JsonFlag, ProjectOption, answer, out


def up(
    project: ProjectOption = Path(),
    prefect_port: Annotated[int, typer.Option(min=1, max=65535, help="For Prefect.")] = 4200,
    mlflow_port: Annotated[int, typer.Option(min=1, max=65535, help="For MLflow.")] = 5000,
    as_json: JsonFlag = False,
) -> None:
    """Run the schedules, the Prefect UI and the MLflow UI, until Ctrl-C."""
    from robot_flywheel.services.up import services_for
    from robot_flywheel.state.project import Project

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    found = Project(project)
    logs = found.scratch / "logs"
    with suppress(KeyboardInterrupt), services_for(found, prefect_port, mlflow_port) as services:

        def show() -> None:
            out.print(f"Prefect: {services.prefect}")
            out.print(f"MLflow:  {services.cycles or services.mlflow}")
            out.print(f"Logs:    {logs}")
            out.print(f"The schedules of {found.settings.name} are running. Ctrl-C stops them.")

        plain = {"prefect": services.prefect, "mlflow": services.mlflow, "cycles": services.cycles}
        answer(as_json, plain | {"logs": str(logs)}, show)
        sys.stdout.flush()
        services.watch()
    progress.say("up", "Everything has stopped.")
