"""Simulation and the site's data give a candidate."""

from robot_flywheel.flows.naming import named_flow
from robot_flywheel.flows.parameters import ProjectFolder
from robot_flywheel.flows.turn import turn_on
from robot_flywheel.tasks.finetune import train_candidate


@named_flow
def finetune(project: ProjectFolder = ".") -> None:
    """Train the cycle's candidate on a mix of simulated and real frames."""
    with turn_on(project) as turn:
        turn.stage("finetune", train_candidate)
