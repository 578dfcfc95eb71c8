"""A person's word before a proven candidate runs the line, if the project asks for it."""

from robot_flywheel.project.transitions import Result
from robot_flywheel.tasks.context import Context, stage_task


@stage_task
def await_approval(context: Context) -> Result:
    settings, candidate = context.settings, context.candidate
    if not settings.evaluation.require_approval:
        return Result("skipped", "The project does not ask for approval.")
    for decision in context.record.decisions:
        if (decision.action, decision.release) == ("approve", candidate):
            return Result("done", f"{decision.who} approved {candidate}.")
    if context.overdue:
        return Result("failed", f"Nobody approved {candidate} in time.", ends="inconclusive")
    return Result(
        "waiting",
        f"{context.cycle.reason} Run `flywheel approve`, or `flywheel cancel`.",
        wait=context.wait("approval", None, settings.deadlines.approval_days),
    )
