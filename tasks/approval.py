"""A person's word before a proven candidate runs the line, if the project asks for it."""

from robot_flywheel.project.transitions import Result
from robot_flywheel.tasks.contest import Contest
from robot_flywheel.tasks.context import Context, stage_task


@stage_task
def await_approval(context: Context) -> Result:
    settings, record, candidate = context.settings, context.record, context.candidate
    decided = {one.action: one for one in record.decisions if one.release == candidate}
    contest = Contest(context)  # a sheet may have been corrected since the verdict
    if contest.conclusion == "rejected":
        return Result("failed", contest.summary, ends="rejected")
    if "override" in decided:
        return Result("skipped", f"{decided['override'].who} overrode the gate.")
    if context.cycle.conclusion == "promoted" and contest.conclusion != "promoted":
        summary = f"A correction undid the verdict. {contest.summary}{contest.gaps}"
        return Result("failed", summary, ends="inconclusive")
    if "approve" in decided:
        summary = f"{decided['approve'].who} approved {candidate}."
        return Result("done", summary, cycle={"reason": contest.summary})
    digest = record.release(candidate).digest
    withdrawn = [one for one in record.rolled_back if record.release(one).digest == digest]
    if not settings.evaluation.require_approval and not withdrawn:
        return Result("skipped", "The project does not ask for approval.")
    if context.overdue:
        return Result("failed", f"Nobody approved {candidate} in time.", ends="inconclusive")
    warning = f" It has the weights of {withdrawn[0]}, which was rolled back." if withdrawn else ""
    grade = contest.grade
    return Result(
        "waiting",
        f"{contest.summary}{warning} Its level is {grade.level}. "
        "Run `flywheel approve`, or `flywheel cancel`.",
        wait=context.wait("approval", None, settings.deadlines.approval_days),
        cycle={"reason": contest.summary},
        grades={candidate: grade},
    )
