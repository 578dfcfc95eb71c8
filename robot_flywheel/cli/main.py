"""The `flywheel` command. Commands import what they need when they run, to start quickly."""

import json
import sys
from typing import Annotated

import typer

from robot_flywheel import __version__
from robot_flywheel.cli import (
    calibrate,
    check,
    compare,
    cycle,
    decide,
    demo,
    export,
    gaps,
    inspect,
    labels,
    lineage,
    register,
    releases,
    report,
    start,
    studio,
    study,
    triage,
    trial,
    up,
)
from robot_flywheel.errors import FlywheelError, InputError
from robot_flywheel.redact import redacted

app = typer.Typer(
    help="Close a robot policy's gap between simulation and the line, every quarter.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    demo.demo,
    start.init,
    check.check,
    start.ingest,
    register.register,
    inspect.inspect,
    cycle.advance,
    cycle.status,
    report.report,
    releases.releases,
    gaps.gaps,
    trial.trial,
    decide.approve,
    decide.extend,
    decide.close,
    decide.override,
    decide.cancel,
    decide.rollback,
    decide.restore,
    decide.resume,
    lineage.lineage,
    lineage.withdraw,
    export.export,
    labels.labels,
    compare.compare,
    triage.triage,
    calibrate.calibrate,
    calibrate.replay,
    calibrate.excite,
    study.study,
    up.up,
):
    app.command()(command)
app.add_typer(studio.app, name="studio")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"robot-flywheel {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the installed version."
        ),
    ] = False,
) -> None:
    pass


def main() -> None:
    try:
        app(prog_name="flywheel")
    except (FlywheelError, OSError) as error:
        print(redacted(f"error: {error}"), file=sys.stderr)
        if "--json" in sys.argv:
            print(json.dumps({"error": redacted(str(error))}))
        sys.exit(2 if isinstance(error, InputError | PermissionError) else 1)
