"""`export`."""

from pathlib import Path
from typing import Annotated

import typer

from robot_flywheel.cli.common import JsonFlag, ProjectOption, answer, out
from robot_flywheel.errors import InputError


def export(
    target: Annotated[str, typer.Argument(metavar="DIR", help="A new folder, or an s3:// URL.")],
    where: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE,...", help="Such as split=training or outcome=failure."),
    ] = None,
    simulated: Annotated[
        int | None, typer.Option(min=1, max=20_000, help="Export this many simulated episodes.")
    ] = None,
    project: ProjectOption = Path(),
    as_json: JsonFlag = False,
) -> None:
    """Write episodes and their labels as a LeRobot v3.0 dataset."""
    from robot_flywheel.operations.export import export_real, export_simulated
    from robot_flywheel.state.project import Project
    from robot_flywheel.store.url import open_store

    if simulated and where:
        raise InputError("--where selects real episodes. Give it or --simulated, not both.")
    if Path(target).is_file():
        raise InputError(f"{target} is a file. Export to a new folder.")
    found, store = Project(project), open_store(target)
    done = (
        export_simulated(found, store, simulated)
        if simulated
        else export_real(found, store, where or [])
    )

    def show() -> None:
        for warning in done["warnings"]:
            out.print(f"warning: {warning}")
        out.print(
            "Wrote {episodes:,} episodes ({labelled:,} labelled), {frames:,} frames, "
            "to {dataset}.".format_map(done)
        )

    answer(as_json, done, show)
