"""Simulation gives the first policy."""

from robot_flywheel.flows.naming import named_flow
from robot_flywheel.flows.parameters import ProjectFolder
from robot_flywheel.flows.turn import turn_on
from robot_flywheel.tasks.pretrain import pretrain_in_simulation


@named_flow
def pretrain(project: ProjectFolder = ".") -> None:
    """Imitate the cell's expert, or multiplied demonstrations, if nothing is in production yet."""
    with turn_on(project) as turn:
        turn.stage("pretrain", pretrain_in_simulation)
