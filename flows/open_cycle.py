"""A quarter begins."""

from datetime import UTC, datetime
from typing import Annotated

from pydantic import Field

from robot_flywheel.errors import InputError
from robot_flywheel.flows.advance import carry_on
from robot_flywheel.flows.naming import named_flow
from robot_flywheel.flows.parameters import ProjectFolder
from robot_flywheel.flows.turn import turn_on
from robot_flywheel.project.decisions import new_quarter
from robot_flywheel.project.overrides import Overrides
from robot_flywheel.project.status import Standing

_NONE = Overrides()


@named_flow
def open_cycle(
    project: ProjectFolder = ".",
    overrides: Annotated[Overrides, Field(description="For this cycle only.")] = _NONE,
) -> Standing:
    """Open a cycle, with its settings frozen as they are now, and take it as far as it can go."""
    with turn_on(project) as turn:
        settings = turn.freeze(overrides.over(turn.project.settings))
        record, summary = new_quarter(turn.record, settings, datetime.now(UTC))
        if record == turn.record and overrides != _NONE:
            raise InputError(f"{summary} It keeps its settings: cancel it first to use these.")
        turn.commit(record, "open", summary)
        return carry_on(turn)
