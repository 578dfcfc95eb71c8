"""Where a project stands, for people and for programs."""

from datetime import UTC, datetime

from robot_flywheel.inbox.listing import unread
from robot_flywheel.operations.edits import edits_in
from robot_flywheel.schema import Frozen
from robot_flywheel.state.alarms import Alarm
from robot_flywheel.state.exploration import ExplorationStatus
from robot_flywheel.state.lease import is_live
from robot_flywheel.state.message import Code, one_line
from robot_flywheel.state.permit import review_is_due
from robot_flywheel.state.present import Present, present_of, rollback_of
from robot_flywheel.state.project import Project
from robot_flywheel.state.record import Awaited, Conclusion, Cycle, Decision, Record, Stage, Status
from robot_flywheel.state.report_file import has_page, needs_page, page_key
from robot_flywheel.state.steps import Step, current_wait, next_step, waiting_stage


class StageLine(Frozen):
    stage: Stage
    status: Status
    code: Code | None
    summary: str
    action: str
    warnings: dict[str, str]
    details: dict[str, str]
    missing: int
    metrics: dict[str, float]


class ProjectStatus(Frozen):
    project: str
    now: Present
    cycle: int | None
    conclusion: Conclusion | None
    waiting_for: Awaited | None
    request: str | None
    deliver_to: str | None
    deadline: datetime | None
    report: str | None
    """The latest cycle's page, once it has closed or awaits its owner."""
    next_step: Step | None
    busy: bool
    message: str
    production: str | None
    candidate: str | None
    canary: str | None
    episodes: int
    frames: int
    metrics: dict[str, float]
    stages: list[StageLine]
    refused: list[str]
    unfinished: list[str]
    unmatched: tuple[str, ...]
    decisions: tuple[Decision, ...]
    alarms: list[Alarm]
    """Those that still stand, oldest first."""
    exploration: ExplorationStatus
    """As the last `advance` left it."""
    settings_changed: bool
    """Whether flywheel.yaml differs from the settings that the open cycle keeps."""
    next_cycle_settings: list[str]
    """Those edited since the open cycle began that will apply only from the next."""


def project_status(
    project: Project, record: Record | None = None, look_in_inboxes: bool = True
) -> ProjectStatus:
    """Pass the record if you hold the lease, or have just read it."""
    held, record = record is not None, record or project.record()
    cycle, locate = record.cycles[-1] if record.cycles else None, project.store.locate
    wait, to_read = current_wait(record), unread(project, record) if look_in_inboxes else []
    step = next_step(record, to_read, datetime.now(UTC))
    busy = bool(not held and record.lease and is_live(record.lease))
    # A page from before a rollback is still the cycle's report, until the next run redraws it.
    states = record, record.but(decisions=())
    drawn = cycle and needs_page(cycle) and any(has_page(project, one, cycle) for one in states)
    report = locate(page_key(cycle)) if cycle and drawn else None

    edits = edits_in(project, record)
    if busy and record.lease:
        message = f"Process {record.lease.pid} on {record.lease.host} is working on the project."
    elif step or cycle is None:
        message = f"There is work to do ({step}). Run `flywheel advance`."
    elif edits.lowered:
        message = "A budget has been lowered. Run `flywheel advance` to apply it to this cycle."
    elif review_is_due(project, record):
        message = "Exploration is due for review. Run `flywheel advance` to tell the robots."
    elif wait:
        message = wait_message(project, record, report)
    else:
        message = (
            f"{_closed(record, cycle)}{_to_see(report)} `flywheel advance --open` starts the next."
        )
    return ProjectStatus(
        project=project.settings.name,
        now=present_of(record),
        cycle=cycle and cycle.number,
        conclusion=cycle and cycle.conclusion,
        waiting_for=wait and wait.awaited,
        request=locate(wait.request) if wait and wait.request else None,
        deliver_to=locate(wait.door) if wait and wait.door else None,
        deadline=wait and wait.deadline,
        report=report,
        next_step=step,
        busy=busy,
        message=message,
        production=record.deployment.production,
        candidate=cycle and cycle.candidate,
        canary=record.deployment.canary,
        episodes=record.data.episodes - record.data.withdrawn_episodes,
        frames=record.data.frames,
        metrics=cycle.metrics if cycle else {},
        stages=[
            StageLine(
                stage=stage,
                status=one.status,
                code=one.code,
                summary=one.summary,
                action=one.action,
                warnings=one.warnings,
                details=one.details,
                missing=one.missing,
                metrics=one.shown_metrics,
            )
            for stage, one in (cycle.stages if cycle else {}).items()
        ],
        decisions=record.decisions,
        alarms=[alarm for alarm in record.watch.alarms if _stands(alarm, record)],
        exploration=record.exploration.status,
        settings_changed=bool(cycle and wait and project.settings_of(cycle) != project.settings),
        next_cycle_settings=edits.deferred,
        refused=record.refusals,
        unmatched=record.unmatched,
        unfinished=[why for inbox in record.intake.values() for why in inbox.unfinished.values()],
    )


def wait_message(project: Project, record: Record, report: str | None) -> str:
    """What the open cycle waits for, and where it goes."""
    wait, stage, locate = current_wait(record), waiting_stage(record), project.store.locate
    assert wait and stage, "it is not waiting"
    asked = f" The request is in {locate(wait.request)}." if wait.request else ""
    asked += f" Deliver to {locate(wait.door)}." if wait.door else ""
    return (
        f"Cycle {len(record.cycles)} is waiting for {stage.wanted}, until {wait.deadline:%Y-%m-%d}."
        f" {' '.join([one_line(stage), *stage.warnings.values()])}{asked}{_to_see(report)}"
    )


def _to_see(report: str | None) -> str:
    return f" The report is {report}." if report else ""


def _closed(record: Record, cycle: Cycle) -> str:
    closed, running = (
        f"Cycle {cycle.number} is closed: {cycle.conclusion}",
        record.deployment.production,
    )
    if rollback := rollback_of(record, cycle):
        return f"{closed}, then rolled back by {rollback.who}. {running} is in production."
    if running != (cycle.candidate if cycle.deploys else cycle.incumbent or running):
        since = f"Since then, production has changed to {running or 'nothing'}."
        return f"{closed}. {cycle.reason} {since}"
    return f"{closed}. {cycle.reason}"


def _stands(alarm: Alarm, record: Record) -> bool:
    """Until its release is replaced, or a cycle that opened after it has had its chance."""
    if alarm.kind == "release":
        return not alarm.ended
    production, canary = record.deployment.production, record.deployment.canary
    in_use = production is None or alarm.release in (None, production, canary)
    answered = any(cycle.closed_at for cycle in record.cycles[alarm.cycle :])
    return (in_use or alarm.kind == "fall") and not answered
