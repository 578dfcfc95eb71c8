"""A person lets a proven candidate run the line."""

from robot_flywheel.flows.advance import carry_on
from robot_flywheel.operations import decisions
from robot_flywheel.operations.status import ProjectStatus
from robot_flywheel.orchestration.flow_session import flow_session
from robot_flywheel.orchestration.naming import decision_flow
from robot_flywheel.orchestration.parameters import Candidate, ProjectFolder, Who
from robot_flywheel.state.project import Project


@decision_flow("release", "who")
def approve(project: ProjectFolder = ".", release: Candidate = "", who: Who = "") -> ProjectStatus:
    """Approve the candidate that is waiting for approval, and promote it."""
    decisions.paused_at("approval", Project(project).record(), release)  # before any wait
    with flow_session(project) as session:
        session.tell("approve", decisions.approve(session.lease, release, who))
        return carry_on(session)
