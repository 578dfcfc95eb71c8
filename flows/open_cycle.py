"""A quarter begins."""

from typing import Annotated

from pydantic import Field

from robot_flywheel.config.overrides import Overrides
from robot_flywheel.flows.advance import carry_on
from robot_flywheel.operations.status import ProjectStatus
from robot_flywheel.orchestration.flow_session import flow_session
from robot_flywheel.orchestration.naming import named_flow
from robot_flywheel.orchestration.opening import open_with
from robot_flywheel.orchestration.parameters import ProjectFolder

_NONE = Overrides()
ForOneCycle = Annotated[
    Overrides, Field(description="For this cycle only. None keeps the value in flywheel.yaml.")
]


@named_flow
def open_cycle(
    project: ProjectFolder = ".",
    overrides: ForOneCycle = _NONE,
) -> ProjectStatus:
    """Open a cycle, with its settings frozen as they are now, and take it as far as it can go."""
    with flow_session(project) as session:
        open_with(session, overrides)
        return carry_on(session)
