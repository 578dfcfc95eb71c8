"""Opening a cycle on request."""

from datetime import UTC, datetime

from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.config.overrides import Overrides
from robot_flywheel.config.training import DataChoice
from robot_flywheel.errors import InputError
from robot_flywheel.operations.decisions import new_quarter
from robot_flywheel.orchestration.session import FlowSession
from robot_flywheel.store import folders
from robot_flywheel.training_set.shortfall import mistake_in


def open_with(session: FlowSession, overrides: Overrides) -> None:
    settings = overrides.over(session.project.settings)
    frozen = session.freeze(settings)
    _check_choice(session, settings.finetune.data)
    record, summary = new_quarter(session.record, frozen, datetime.now(UTC))
    if record == session.record and overrides != Overrides():
        raise InputError(f"{summary} It keeps its settings: cancel it first to use these.")
    if (in_file := session.freeze(session.project.settings)) != frozen:
        record = record.but(overridden=record.overridden | {frozen: in_file})
    session.commit(record, "open", summary)


def _check_choice(session: FlowSession, choice: DataChoice) -> None:
    """Now, and not after weeks of labelling."""
    if choice.robots:  # a new robot's first recordings may lie unread
        session.read(folders.RECORDINGS)
    table = ProjectData(session.project, session.record).catalogue.table
    if cause := mistake_in(choice, table, len(session.record.cycles) + 1):
        raise InputError(f"No cycle was opened. {cause}")
