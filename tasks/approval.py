"""A person's approval before a proven candidate goes into production, if it is required."""

from robot_flywheel.gate.evidence import GateEvidence
from robot_flywheel.gate.owner import decisions_on_candidate, rolled_back_twin
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.task import stage_task
from robot_flywheel.state.transitions import Result


@stage_task
def await_approval(context: Context) -> Result:
    settings, candidate = context.settings, context.candidate
    decided = decisions_on_candidate(context)
    evidence = GateEvidence(context)  # a sheet may have been corrected since the verdict
    verdict = evidence.verdict()
    if evidence.conclusion == "rejected":
        return verdict.but(status="failed", ends="rejected")
    if "override" in decided:
        return Result("skipped", f"{decided['override'].who} overrode the gate.", code="overridden")
    if context.cycle.conclusion == "promoted" and evidence.conclusion != "promoted":
        summary = f"A corrected sheet undid the verdict. {verdict.summary}"
        return verdict.but(status="failed", code="undecided", summary=summary, ends="inconclusive")
    verdict = verdict.but(cycle={"reason": verdict.summary, "decided_by": "approval"})
    if "approve" in decided:
        return verdict.but(
            code="approved", summary=f"{decided['approve'].who} approved {candidate}."
        )
    twin = rolled_back_twin(context)
    if not settings.evaluation.require_approval and not twin:
        return Result("skipped", "evaluation.require_approval is off.", code="disabled")
    if context.overdue:
        summary = f"Nobody approved {candidate} before the deadline."
        return Result("failed", summary, code="overdue", ends="inconclusive")
    grade = evidence.grade
    warning = f"{candidate} has the weights of {twin}, which was rolled back." if twin else ""
    return verdict.adding(warnings={"rolled_back": warning}).but(
        status="waiting",
        code="needs approval",
        summary=f"{verdict.summary} Its level is {grade.level}.",
        action="Run `flywheel approve`, or `flywheel cancel`.",
        wait=context.wait("approval", None, settings.deadlines.approval_days),
        grades={candidate: grade},
    )
