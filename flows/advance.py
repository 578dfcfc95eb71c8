"""Everything that can be done now."""

from datetime import UTC, datetime
from inspect import unwrap
from typing import Annotated

from prefect import Flow, get_run_logger
from pydantic import Field

from robot_flywheel.flows.calibrate import calibrate
from robot_flywheel.flows.collect import collect
from robot_flywheel.flows.evaluate import evaluate
from robot_flywheel.flows.finetune import finetune
from robot_flywheel.flows.ingest_annotations import ingest_annotations
from robot_flywheel.flows.pretrain import pretrain
from robot_flywheel.flows.promote import promote
from robot_flywheel.flows.triage import triage
from robot_flywheel.flows.watch import watch
from robot_flywheel.operations.decisions import quarter_missed
from robot_flywheel.operations.hurry import after_hurrying
from robot_flywheel.operations.status import ProjectStatus, project_status
from robot_flywheel.orchestration.events import leave_artifact
from robot_flywheel.orchestration.flow_session import flow_session
from robot_flywheel.orchestration.loop import do_due_steps, do_step
from robot_flywheel.orchestration.naming import named_flow
from robot_flywheel.orchestration.parameters import ProjectFolder
from robot_flywheel.orchestration.session import FlowSession
from robot_flywheel.state.lease import Busy
from robot_flywheel.state.permit import withdraw_if_off
from robot_flywheel.state.project import Project
from robot_flywheel.state.record import CHECKS, STAGES
from robot_flywheel.state.steps import Step

_FLOW_FOR: dict[Step, Flow[[str], None]] = {
    "pretrain": pretrain,
    "read recordings": collect,
    "read outcomes": collect,
    "watch": watch,
    "collect": collect,
    "triage": triage,
    "read labels": ingest_annotations,
    "labels": ingest_annotations,
    "quality": ingest_annotations,
    "perceive": calibrate,
    "calibrate": calibrate,
    "finetune": finetune,
    **dict.fromkeys(CHECKS, evaluate),
    "review": evaluate,
    "approval": promote,
    "promote": promote,
}


@named_flow
def advance(
    project: ProjectFolder = ".",
    open_missed_quarter: Annotated[
        bool, Field(description="Open a cycle if this quarter is a day old and has had none.")
    ] = False,
    now: Annotated[
        bool,
        Field(description="Stop waiting for labels and corrections, and train on what has come."),
    ] = False,
) -> ProjectStatus:
    """Do every stage that can be done now, and say what the cycle waits for."""
    try:
        with flow_session(project, patient=False) as session:
            if open_missed_quarter and quarter_missed(session.record, datetime.now(UTC)):
                session.open()
            status = carry_on(session, now)
    except Busy as busy:  # whoever holds the lease is doing this same work
        found = Project(project)
        withdraw_if_off(found, found.record())
        leave_artifact(found, found.record(), [("busy", str(busy))])
        status = project_status(found)
        get_run_logger().info("%s", status.message)
    return after_hurrying(status) if now else status


def carry_on(session: FlowSession, now: bool = False) -> ProjectStatus:
    return do_due_steps(session, _in_its_flow, now)


def _in_its_flow(session: FlowSession, step: Step) -> None:
    if (flow := _FLOW_FOR.get(step)) is None:
        do_step(session, step)
        return
    # A run of its own costs Prefect more than most steps take, so only a stage that is beginning
    # gets one. Reading, watching and checking on a wait are tasks of this run.
    begins = step in STAGES and step not in session.record.cycles[-1].stages
    (flow if begins else unwrap(flow.fn))(str(session.project.folder))
