"""Telling a team what happened: an artifact on each run, and events for automations."""

import os
import re
from contextlib import suppress
from pathlib import Path

import httpx
from prefect.artifacts import create_markdown_artifact
from prefect.events import emit_event
from prefect.events.worker import EventsWorker

from robot_flywheel.errors import FlywheelError
from robot_flywheel.markdown import as_markdown
from robot_flywheel.operations.status import project_status, wait_message
from robot_flywheel.orchestration.observer import Happened
from robot_flywheel.redact import redacted
from robot_flywheel.state.present import described, present_of
from robot_flywheel.state.project import Project
from robot_flywheel.state.record import Record
from robot_flywheel.state.report_file import has_page
from robot_flywheel.state.steps import current_wait
from robot_flywheel.tracking.sync import cycle_page, is_behind, report_page, tracking_uri

_ON_THE_OWNER = ("adjudication", "approval")
_LAST_WORDS_S = 10


def announce_change(project: Project, before: Record, after: Record) -> None:
    """One event for a new wait, refusal or alarm and when a cycle closes, and none hourly."""
    name, cycle = project.settings.name, after.cycles[-1] if after.cycles else None
    number = len(after.cycles)
    if refused := [why for why in after.refusals if why not in before.refusals]:
        _emit("paused", name, number, f"A delivery was refused. {' '.join(refused)}")
    for alarm in after.watch.raised_since(before.watch):
        message = alarm.message + (" It is rolled back." if alarm == after.watch.roll_back else "")
        facts = alarm.model_dump(mode="json", include={"robots", "release", "since"})
        _emit("alarm", name, number, message, signal=alarm.kind, **facts)
    stop = after.exploration.status
    if stop.code in ("budget", "harm") and stop.code != before.exploration.status.code:
        facts = {"robots": [], "release": after.deployment.production, "since": None}
        _emit("alarm", name, number, stop.message, signal="exploration", **facts)
    if cycle and cycle.closed_at and before.open_cycle:
        message = f"Cycle {number} is closed: {cycle.conclusion}. {cycle.reason}"
        if report := project_status(project, after, look_in_inboxes=False).report:
            message += f" The report is {report}."
        _emit("finished", name, number, message, conclusion=cycle.conclusion, report=report)
    if (wait := current_wait(after)) and wait != current_wait(before):
        kind = "paused" if wait.awaited in _ON_THE_OWNER else "waiting"
        report = project_status(project, after, look_in_inboxes=False).report
        message = wait_message(project, after, report)
        _emit(kind, name, number, message, waiting_for=wait.awaited, report=report)


def announce_decisions(project: Project, record: Record) -> None:
    """One event for each rollback, restore or registration, wherever it was decided."""
    now = project_status(project, record, look_in_inboxes=False)
    for one in record.unannounced:
        facts = one.model_dump(mode="json", include={"release", "who", "reason", "at"})
        facts["reason"] = redacted(one.reason)
        message = f"{described(one)} {now.now.running[0]}"
        _emit(
            one.action,
            now.project,
            now.cycle,
            message,
            production=now.production,
            report=now.report,
            **facts,
        )


def announce_failure(folder: str, happened: Happened, cause: str) -> None:
    name, number, account = Path(folder).resolve().name, None, []
    with suppress(FlywheelError):  # the settings or the store may be what failed
        project = Project(folder)
        name = project.settings.name
        record = project.record()
        number, account = len(record.cycles), _account(record)
    _emit("failed", name, number, cause)
    with suppress(httpx.HTTPError):  # or Prefect itself, which must not hide the cause
        failure = [f"**Failed.** {as_markdown(cause)}", "The next run carries on."]
        _artifact(name, [*account, *failure], happened)


def announce_stop(folder: str, happened: Happened, by: str) -> None:
    """Events go out in the background, and a process that a signal ends would not wait for them."""
    announce_failure(folder, happened, f"The run was stopped by {by} before it had finished.")
    EventsWorker.drain_all(timeout=_LAST_WORDS_S)


def leave_artifact(project: Project, record: Record, happened: Happened) -> None:
    now = project_status(project, record, look_in_inboxes=False)
    lines = [*_account(record), _links(project, record), "### The cycle", as_markdown(now.message)]
    lines += [f"**Refused:** {as_markdown(why)}" for why in now.refused]
    lines += [f"**Alarm:** {as_markdown(alarm.message)}" for alarm in now.alarms]
    lines += [f"**Not read yet:** {as_markdown(why)}" for why in now.unfinished]
    lines += [f"**Not counted:** {as_markdown(why)}" for why in now.unmatched]
    if edited := ", ".join(now.next_cycle_settings):
        lines.append(f"**Applied only from the next cycle:** {as_markdown(edited)}")
    lines += (
        ["**MLflow is behind.** The worker's log says why."] if is_behind(project, record) else []
    )
    _artifact(now.project, lines, happened)


def _account(record: Record) -> list[str]:
    first, *rest = map(as_markdown, present_of(record).lines)
    return [f"**{first}**", *rest]


def _links(project: Project, record: Record) -> str:
    """A page on the web cannot link to a file, so the report is opened in MLflow."""
    drawn = (one.number for one in reversed(record.cycles) if has_page(project, record, one))
    reported, latest = next(drawn, None), len(record.cycles)
    pages = {
        f"The report of cycle {reported}": report_page(project, reported),
        f"Cycle {latest}": cycle_page(project, latest),
    }
    links = (mlflow_link(project, title, page) for title, page in pages.items() if page)
    return " · ".join(dict.fromkeys(links))


def mlflow_link(project: Project, title: str, page: str | None) -> str:
    """Markdown. Without a server there is no page to link to, so it names the database."""
    server = redacted(os.environ.get("FLYWHEEL_MLFLOW_URL") or tracking_uri(project))
    if page and server.startswith("http"):
        return f"[{title} in MLflow]({server.rstrip('/')}/{page})"
    return f"MLflow: {as_markdown(server)}"


def _artifact(name: str, paragraphs: list[str], happened: Happened) -> None:
    steps = "\n".join(
        f"- **{as_markdown(what)}:** {as_markdown(summary)}" for what, summary in happened
    )
    create_markdown_artifact(
        "\n\n".join([*paragraphs, "### This run", steps or "Nothing was due."]),
        key=re.sub(r"[^a-z0-9]+", "-", f"flywheel-{name.lower()}"),
        description=f"Where {as_markdown(name)} stands",
    )


def _emit(kind: str, name: str, cycle: int | None, message: str, **more: object) -> None:
    emit_event(
        f"robot-flywheel.cycle.{kind}",
        {"prefect.resource.id": f"robot-flywheel.project.{name}", "prefect.resource.name": name},
        payload={"project": name, "cycle": cycle, "message": redacted(message), **more},
    )
