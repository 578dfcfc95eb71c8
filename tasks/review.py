"""The evidence has run out with no verdict. The owner extends, closes or overrides."""

from robot_flywheel.project.transitions import Result
from robot_flywheel.tasks.contest import Contest
from robot_flywheel.tasks.context import Context, stage_task
from robot_flywheel.tasks.planning import new_plan, on_gaps, send, wait_for

_CHOICES = "Run `flywheel extend`, `flywheel close`, or `flywheel override --reason ...`."


@stage_task
def await_owner(context: Context) -> Result:
    contest, settings = Contest(context), context.settings
    summary, plans = contest.summary, contest.plans("review")
    if contest.conclusion:
        return contest.result("review", summary, ends=contest.conclusion)

    decided = [one for one in context.record.decisions if one.release == context.candidate]
    for decision in decided:
        if decision.action == "close":
            summary += f" {decision.who} closed the cycle."
            return contest.result("review", summary, ends="inconclusive")
        if decision.action == "override":
            summary += f" {decision.who} promoted it unproven: {decision.reason}"
            return contest.result("review", summary, ends="promoted")

    extensions = [one.pairs for one in decided if one.pairs]
    if len(extensions) > len(plans):
        plan = new_plan(context, f"{context.name}-more-{len(plans) + 1}", extensions[len(plans)])
        return send(context, plan, f"The same test goes on, in {len(plan.scenes)} more scenes.")
    if plans and not _all_run(contest):
        if context.overdue:
            summary += " The trials were not finished in time."
            return contest.result("review", summary, ends="inconclusive")
        summary += on_gaps(contest.tallies("review")[-1])
        return contest.result("review", summary, wait=wait_for(context, plans[-1]))

    wait = context.wait("approval", None, settings.deadlines.approval_days)
    if not settings.evaluation.ask_if_inconclusive or context.now >= wait.deadline:
        return contest.result("review", summary, ends="inconclusive")
    return contest.result("review", f"{summary} {_CHOICES}", wait=wait)


def _all_run(contest: Contest) -> bool:
    """Counted over all plans, since a sheet of the site's own may have grown past the first."""
    plans = contest.plans("trials") + contest.plans("review")
    counts = contest.tallies("trials") + contest.tallies("review")
    return sum(len(one.pairs) for one in counts) >= sum(len(one.scenes) for one in plans)
