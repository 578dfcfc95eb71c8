"""`advance` and `status`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Table
from rich.text import Text

from robot_flywheel.cli.common import JsonFlag, ProjectOption, answer, out
from robot_flywheel.errors import InputError

if TYPE_CHECKING:
    from robot_flywheel.project.status import Standing

_STYLES = {"done": "green", "waiting": "yellow", "skipped": "dim", "failed": "red"}


def advance(
    project: ProjectOption = Path(),
    open_next: Annotated[
        bool, typer.Option("--open", help="Open the next cycle, if the last has closed.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Do every stage that can be done now, and say what the cycle waits for."""
    from robot_flywheel.project.project import Project
    from robot_flywheel.services.advancing import advance_project

    before = Project(project).record()
    standing = advance_project(project, open_next)
    if standing.refused:
        after = Project(project).record()
        if (after.data, after.cycles) == (before.data, before.cycles):
            mend = "Nothing was taken from it. Mend it in the inbox or remove it, then advance."
            raise InputError("\n".join([*standing.refused, mend]))
    report(standing, as_json)


def report(standing: "Standing", as_json: bool) -> None:
    answer(as_json, standing.model_dump(mode="json"), lambda: _show_message(standing))


def status(project: ProjectOption = Path(), as_json: JsonFlag = False) -> None:
    """Show the cycle, and what it waits for."""
    from robot_flywheel.project.project import Project
    from robot_flywheel.project.status import standing

    found = standing(Project(project))
    answer(as_json, found.model_dump(mode="json"), lambda: _show(found))


def _show(standing: "Standing") -> None:
    canary = f", canary {standing.canary}" if standing.canary else ""
    out.print(
        f"{standing.project}: {standing.episodes:,} episodes, "
        f"production {standing.production or 'none'}{canary}",
        style="bold",
    )
    if standing.stages:
        table = Table(f"cycle {standing.cycle}", "", "", box=None, pad_edge=False)
        for line in standing.stages:
            table.add_row(line.stage, Text(line.status, _STYLES[line.status]), Text(line.summary))
        out.print(table, soft_wrap=False)
    for one in standing.decisions[-5:]:
        what = one.release or ("data" if one.action in ("withdraw", "correct") else "the cycle")
        out.print(f"{one.at:%Y-%m-%d} {one.who}: {one.action} {what}. {one.reason}")
    if standing.settings_changed:
        out.print("This cycle keeps the settings that it opened with, and flywheel.yaml differs.")
    _show_message(standing)


def _show_message(standing: "Standing") -> None:
    for alarm in standing.alarms:
        out.print(Text(f"Alarm: {alarm.message}", "red"))
    for why in standing.refused:
        out.print(f"Refused: {why}", style="red")
    for why in standing.unfinished:
        out.print(f"Not read yet: {why}", style="yellow")
    for why in standing.unmatched:
        out.print(Text(f"Not counted: {why}", "yellow"))
    out.print(standing.message)
