"""`studio push` and `studio pull`."""

from pathlib import Path
from posixpath import basename, dirname
from typing import TYPE_CHECKING, Annotated

import typer

from robot_flywheel.cli.common import JsonFlag, ProjectOption, answer, out
from robot_flywheel.errors import InputError, choices

if TYPE_CHECKING:
    from robot_flywheel.store.base import Store

app = typer.Typer(
    help="Exchange batches with the Label Studio at LABEL_STUDIO_URL, using LABEL_STUDIO_TOKEN.",
    no_args_is_help=True,
)

BatchOption = Annotated[
    str, typer.Option(metavar="NAME", help="A folder in outbox/batches. Default: the open request.")
]


@app.command()
def push(
    batch: BatchOption = "", project: ProjectOption = Path(), as_json: JsonFlag = False
) -> None:
    """Send a batch to Label Studio, with its clips. Doing it again adds nothing."""
    from robot_flywheel.labels.studio import sync
    from robot_flywheel.labels.studio.client import Client

    store, folders = _batches(project, batch)
    with Client.from_environment() as client:
        done = [sync.push(store, folder, client) for folder in folders]
    lines = [
        f"{one.batch} is Label Studio's project {one.project}: {one.tasks} tasks, {one.added} new."
        for one in done
    ]
    _report(as_json, [one._asdict() for one in done], lines)


@app.command()
def pull(
    batch: BatchOption = "", project: ProjectOption = Path(), as_json: JsonFlag = False
) -> None:
    """Bring a batch's annotations into inbox/labels, for `advance` to read."""
    from robot_flywheel.labels.studio import sync
    from robot_flywheel.labels.studio.client import Client

    store, folders = _batches(project, batch)
    with Client.from_environment() as client:
        done = [sync.pull(store, folder, client) for folder in folders]
    lines = [
        f"{one.batch} has {one.annotations} annotations. "
        + (f"Wrote {store.locate(one.file)}." if one.file else "Nothing is new.")
        for one in done
    ]
    _report(as_json, [one._asdict() for one in done], lines)


def _batches(folder: Path, name: str) -> tuple["Store", list[str]]:
    """The batch of that name, or those that the open cycle has asked for."""
    from robot_flywheel.labels.studio.fields import TASKS_FILE
    from robot_flywheel.state.project import Project
    from robot_flywheel.state.steps import current_wait
    from robot_flywheel.store import folders

    project = Project(folder)
    keys = (entry.key for entry in project.store.list(folders.BATCHES))
    batches = {basename(dirname(key)): dirname(key) for key in keys if basename(key) == TASKS_FILE}
    if name := basename(name.rstrip("/")):
        if name not in batches:
            raise InputError(f"{folders.BATCHES} has no batch {name!r}. {choices(name, batches)}")
        return project.store, [batches[name]]
    wait = current_wait(project.record())
    return project.store, [key for key in batches.values() if wait and key == wait.request]


def _report(as_json: bool, batches: list[dict[str, object]], lines: list[str]) -> None:
    text = "\n".join(lines) or "No batch is waiting for labels. Name an earlier one with --batch."
    answer(as_json, {"batches": batches}, lambda: out.print(text))
