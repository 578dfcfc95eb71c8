"""Opening a cycle on request."""

from datetime import UTC, datetime

from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.config.overrides import Overrides
from robot_flywheel.config.training import DataChoice
from robot_flywheel.errors import Refused
from robot_flywheel.inbox.preview import with_deliveries
from robot_flywheel.operations.consistency import check_settings
from robot_flywheel.operations.decisions import new_quarter, same_quarter
from robot_flywheel.orchestration.session import FlowSession
from robot_flywheel.training_set.shortfall import mistake_in


def open_with(session: FlowSession, overrides: Overrides) -> None:
    settings = overrides.over(session.project.settings)
    check_settings(session.project, session.record)
    _check_choice(session, settings.finetune.data)
    cycle, now = session.record.open_cycle, datetime.now(UTC)
    if cycle and same_quarter(cycle.opened_at, now) and overrides != Overrides():
        raise Refused(
            f"Cycle {cycle.number} opened this quarter and is still open. It keeps its settings: "
            "cancel it first to use these."
        )
    frozen = session.freeze(settings)
    record, summary = new_quarter(session.record, frozen, now)
    if (in_file := session.freeze(session.project.settings)) != frozen:
        record = record.but(overridden=record.overridden | {frozen: in_file})
    session.commit(record, "open", summary)


def _check_choice(session: FlowSession, choice: DataChoice) -> None:
    """Now, and not after weeks of labelling."""
    project, record = session.project, session.record
    if choice.robots:  # a new robot's first recordings may lie unread
        project, record = with_deliveries(project, record)
    table = ProjectData(project, record).catalogue.table
    if cause := mistake_in(choice, table, len(record.cycles) + 1):
        raise Refused(f"No cycle was opened. {cause}")
