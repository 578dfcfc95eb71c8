"""The candidate is judged, cheapest test first."""

from robot_flywheel.orchestration.naming import named_flow
from robot_flywheel.orchestration.parameters import ProjectFolder
from robot_flywheel.orchestration.session import flow_session
from robot_flywheel.store import folders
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
    """Climb the checks as far as the evidence goes, stopping at the first that fails."""
    with flow_session(project) as session:
        session.read(folders.RECORDINGS)
        session.read(folders.OUTCOMES)
        session.stage("simulation", check_in_simulation)
        session.stage("stress", check_under_stress)
        session.stage("holdout", check_on_holdout)
        session.stage("control", check_against_control)
        session.stage("shadow", check_in_shadow)
        session.stage("regression", judge_regression)
        session.stage("trials", judge_trials)
        session.stage("canary", judge_canary)
        session.stage("review", await_owner)
