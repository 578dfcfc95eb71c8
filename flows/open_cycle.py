"""A quarter begins."""

from datetime import UTC, datetime
from typing import Annotated

from pydantic import Field

from robot_flywheel.errors import InputError
from robot_flywheel.flows.advance import carry_on
from robot_flywheel.flows.naming import named_flow
from robot_flywheel.flows.parameters import ProjectFolder
from robot_flywheel.flows.turn import Turn, turn_on
from robot_flywheel.project.decisions import new_quarter
from robot_flywheel.project.holdings import Holdings
from robot_flywheel.project.overrides import Overrides
from robot_flywheel.project.shortfall import mistake_in
from robot_flywheel.project.status import Standing
from robot_flywheel.project.training import DataChoice
from robot_flywheel.store import doors

_NONE = Overrides()


@named_flow
def open_cycle(
    project: ProjectFolder = ".",
    overrides: Annotated[Overrides, Field(description="For this cycle only.")] = _NONE,
) -> Standing:
    """Open a cycle, with its settings frozen as they are now, and take it as far as it can go."""
    with turn_on(project) as turn:
        settings = overrides.over(turn.project.settings)
        frozen = turn.freeze(settings)
        _check_choice(turn, settings.finetune.data)
        record, summary = new_quarter(turn.record, frozen, datetime.now(UTC))
        if record == turn.record and overrides != _NONE:
            raise InputError(f"{summary} It keeps its settings: cancel it first to use these.")
        turn.commit(record, "open", summary)
        return carry_on(turn)


def _check_choice(turn: Turn, choice: DataChoice) -> None:
    """Now, and not after weeks of labelling."""
    if choice.robots:  # a new robot's first recordings may lie unread
        turn.read(doors.RECORDINGS)
    table = Holdings(turn.project, turn.record).catalogue.table
    if cause := mistake_in(choice, table, len(turn.record.cycles) + 1):
        raise InputError(f"No cycle was opened. {cause}")
