"""`advance` and `status`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Table
from rich.text import Text

from robot_flywheel.cli.common import JsonFlag, ProjectOption, answer, out
from robot_flywheel.errors import InputError

if TYPE_CHECKING:
    from robot_flywheel.operations.status import ProjectStatus

_STYLES = {"done": "green", "waiting": "yellow", "skipped": "dim", "failed": "red"}


def advance(
    project: ProjectOption = Path(),
    open_next: Annotated[
        bool, typer.Option("--open", help="Open the next cycle, if the last has closed.")
    ] = False,
    now: Annotated[
        bool,
        typer.Option(
            "--now", help="Stop waiting for labels and corrections, and train on what has come."
        ),
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Do every stage that can be done now, and say what the cycle waits for."""
    from robot_flywheel.operations.hurry import after_hurrying
    from robot_flywheel.services.advancing import advance_project
    from robot_flywheel.state.project import Project

    before = Project(project).record()
    current = advance_project(project, open_next, one_shot=True, now=now)
    if current.refused:
        after = Project(project).record()
        if (after.data, after.cycles) == (before.data, before.cycles):
            mend = "Nothing was taken from it. Fix or remove it in the inbox, then advance."
            raise InputError("\n".join([*current.refused, mend]))
    report(after_hurrying(current) if now else current, as_json)


def report(current: "ProjectStatus", as_json: bool) -> None:
    answer(as_json, current.model_dump(mode="json"), lambda: _show_message(current))


def status(
    project: ProjectOption = Path(),
    by: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEYS",
            help="Show production success instead, by any of task, week, day, robot, release, "
            "condition or a condition's name. For example: task,week.",
        ),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Show the cycle and what it waits for, or how production is going."""
    from robot_flywheel.operations.status import project_status
    from robot_flywheel.state.project import Project

    if by:
        from robot_flywheel.cli.success import show_success

        show_success(Project(project), ",".join(by).split(","), as_json)
        return
    found = project_status(Project(project))
    answer(as_json, found.model_dump(mode="json"), lambda: _show(found))


def _show(current: "ProjectStatus") -> None:
    from robot_flywheel.state.message import one_line
    from robot_flywheel.state.present import described

    out.print(f"{current.project}: {current.episodes:,} episodes", style="bold")
    out.print("\n".join(current.now.lines), end="\n\n")
    if current.stages:
        table = Table(f"cycle {current.cycle}", "", "", box=None, pad_edge=False)
        for line in current.stages:
            table.add_row(line.stage, Text(line.status, _STYLES[line.status]), Text(one_line(line)))
            for warning in line.warnings.values():
                table.add_row("", Text("warning", "yellow"), Text(warning))
        if rollback := current.now.rolled_back.get(current.candidate or ""):
            table.add_row("", Text("undone", "red"), Text(described(rollback)))
        out.print(table, soft_wrap=False)
        out.print(
            "`flywheel report` has the details, and `flywheel status --by task` the success rate.",
            style="dim",
        )
    for one in current.decisions[-5:]:
        what = one.release or ("data" if one.action in ("withdraw", "correct") else "the cycle")
        what = "exploration" if one.action == "resume" else what
        undone = " (undone)" if current.now.undoing(one) else ""
        said = f"{one.at:%Y-%m-%d} {one.who}: {one.action} {what}{undone}. {one.reason}"
        out.print(said.rstrip())
    _show_message(current)


def _show_message(current: "ProjectStatus") -> None:
    for alarm in current.alarms:
        out.print(Text(f"Alarm: {alarm.message}", "red"))
    if (code := current.exploration.code) != "off":
        out.print(Text(current.exploration.message, "red" if code == "harm" else ""))
    for why in current.refused:
        out.print(f"Refused: {why}", style="red")
    for why in current.unfinished:
        out.print(f"Not read yet: {why}", style="yellow")
    for why in current.unmatched:
        out.print(Text(f"Not counted: {why}", "yellow"))
    if edited := ", ".join(current.next_cycle_settings):
        out.print(Text(f"Edited, and applied only from the next cycle: {edited}.", "yellow"))
    out.print(current.message)
