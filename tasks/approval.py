"""A person's word before a proven candidate runs the line, if the project asks for it."""

from robot_flywheel.gate.evidence import GateEvidence
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.task import stage_task
from robot_flywheel.state.transitions import Result


@stage_task
def await_approval(context: Context) -> Result:
    settings, record, candidate = context.settings, context.record, context.candidate
    decided = {one.action: one for one in record.decisions if one.release == candidate}
    gate_evidence = GateEvidence(context)  # a sheet may have been corrected since the verdict
    if gate_evidence.conclusion == "rejected":
        return Result("failed", gate_evidence.summary, ends="rejected")
    if "override" in decided:
        return Result("skipped", f"{decided['override'].who} overrode the gate.")
    if context.cycle.conclusion == "promoted" and gate_evidence.conclusion != "promoted":
        summary = f"A correction undid the verdict. {gate_evidence.summary}{gate_evidence.gaps}"
        return Result("failed", summary, ends="inconclusive")
    if "approve" in decided:
        summary = f"{decided['approve'].who} approved {candidate}."
        return Result("done", summary, cycle={"reason": gate_evidence.summary})
    digest = record.release(candidate).digest
    withdrawn = [one for one in record.rolled_back if record.release(one).digest == digest]
    if not settings.evaluation.require_approval and not withdrawn:
        return Result("skipped", "The project does not ask for approval.")
    if context.overdue:
        return Result("failed", f"Nobody approved {candidate} in time.", ends="inconclusive")
    warning = f" It has the weights of {withdrawn[0]}, which was rolled back." if withdrawn else ""
    grade = gate_evidence.grade
    return Result(
        "waiting",
        f"{gate_evidence.summary}{warning} Its level is {grade.level}. "
        "Run `flywheel approve`, or `flywheel cancel`.",
        wait=context.wait("approval", None, settings.deadlines.approval_days),
        cycle={"reason": gate_evidence.summary},
        grades={candidate: grade},
    )
