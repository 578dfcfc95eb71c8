"""A person's word before a proven candidate runs the line, if the project asks for it."""

from robot_flywheel.project.transitions import Result
from robot_flywheel.tasks.contest import Contest
from robot_flywheel.tasks.context import Context, stage_task


@stage_task
def await_approval(context: Context) -> Result:
    settings, record, candidate = context.settings, context.record, context.candidate
    for decision in record.decisions:
        if decision.action in ("approve", "override") and decision.release == candidate:
            return Result("done", f"{decision.who} approved {candidate}.")
    withdrawn = [
        decision.release
        for decision in record.decisions
        if decision.action == "rollback"
        and record.release(str(decision.release)).digest == record.release(candidate).digest
    ]
    if not settings.evaluation.require_approval and not withdrawn:
        return Result("skipped", "The project does not ask for approval.")
    if context.overdue:
        return Result("failed", f"Nobody approved {candidate} in time.", ends="inconclusive")
    warning = f" It has the weights of {withdrawn[0]}, which was rolled back." if withdrawn else ""
    grade = Contest(context).grade
    return Result(
        "waiting",
        f"{context.cycle.reason}{warning} Its level is {grade.level}. "
        "Run `flywheel approve`, or `flywheel cancel`.",
        wait=context.wait("approval", None, settings.deadlines.approval_days),
        grades={candidate: grade},
    )
