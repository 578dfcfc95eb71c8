"""The candidate is judged, cheapest test first."""

from robot_flywheel.flows.naming import named_flow
from robot_flywheel.flows.parameters import ProjectFolder
from robot_flywheel.flows.turn import turn_on
from robot_flywheel.store import doors
from robot_flywheel.tasks.canary import judge_canary
from robot_flywheel.tasks.control import check_against_control
from robot_flywheel.tasks.holdout import check_on_holdout
from robot_flywheel.tasks.regression import judge_regression
from robot_flywheel.tasks.review import await_owner
from robot_flywheel.tasks.shadow import check_in_shadow
from robot_flywheel.tasks.simulation import check_in_simulation
from robot_flywheel.tasks.stress import check_under_stress
from robot_flywheel.tasks.trials import judge_trials


@named_flow
def evaluate(project: ProjectFolder = ".") -> None:
    """Climb the rungs as far as the evidence goes, stopping at the first that fails."""
    with turn_on(project) as turn:
        turn.read(doors.RECORDINGS)
        turn.read(doors.OUTCOMES)
        turn.stage("simulation", check_in_simulation)
        turn.stage("stress", check_under_stress)
        turn.stage("holdout", check_on_holdout)
        turn.stage("control", check_against_control)
        turn.stage("shadow", check_in_shadow)
        turn.stage("regression", judge_regression)
        turn.stage("trials", judge_trials)
        turn.stage("canary", judge_canary)
        turn.stage("review", await_owner)
