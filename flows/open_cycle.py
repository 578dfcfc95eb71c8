"""A quarter begins."""

from datetime import UTC, datetime
from typing import Annotated

from pydantic import Field

from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.config.overrides import Overrides
from robot_flywheel.config.training import DataChoice
from robot_flywheel.errors import InputError
from robot_flywheel.flows.advance import carry_on
from robot_flywheel.operations.decisions import new_quarter
from robot_flywheel.operations.status import ProjectStatus
from robot_flywheel.orchestration.naming import named_flow
from robot_flywheel.orchestration.parameters import ProjectFolder
from robot_flywheel.orchestration.session import FlowSession, flow_session
from robot_flywheel.store import folders
from robot_flywheel.training_set.shortfall import mistake_in

_NONE = Overrides()


@named_flow
def open_cycle(
    project: ProjectFolder = ".",
    overrides: Annotated[Overrides, Field(description="For this cycle only.")] = _NONE,
) -> ProjectStatus:
    """Open a cycle, with its settings frozen as they are now, and take it as far as it can go."""
    with flow_session(project) as session:
        settings = overrides.over(session.project.settings)
        frozen = session.freeze(settings)
        _check_choice(session, settings.finetune.data)
        record, summary = new_quarter(session.record, frozen, datetime.now(UTC))
        if record == session.record and overrides != _NONE:
            raise InputError(f"{summary} It keeps its settings: cancel it first to use these.")
        session.commit(record, "open", summary)
        return carry_on(session)


def _check_choice(session: FlowSession, choice: DataChoice) -> None:
    """Now, and not after weeks of labelling."""
    if choice.robots:  # a new robot's first recordings may lie unread
        session.read(folders.RECORDINGS)
    table = ProjectData(session.project, session.record).catalogue.table
    if cause := mistake_in(choice, table, len(session.record.cycles) + 1):
        raise InputError(f"No cycle was opened. {cause}")
