"""The evidence has run out with no verdict. The owner extends, closes or overrides."""

from robot_flywheel.project.transitions import Result
from robot_flywheel.tasks.contest import Contest
from robot_flywheel.tasks.context import Context, stage_task
from robot_flywheel.tasks.planning import fresh_plan, send

_CHOICES = "Run `flywheel extend`, `flywheel close`, or `flywheel override --reason ...`."


@stage_task
def await_owner(context: Context) -> Result:
    contest, settings = Contest(context), context.settings
    summary, plans = contest.summary + contest.gaps, contest.plans("review")
    decided = {
        one.action: one for one in context.record.decisions if one.release == context.candidate
    }
    # What arrived after the owner spoke can stop a promotion, and can never bring one about.
    if contest.conclusion != "rejected" and (closed := decided.get("close")):
        summary += f" {closed.who} closed the cycle."
        return contest.result("review", summary, ends=contest.undecided)
    if contest.conclusion:
        return contest.result("review", summary, ends=contest.conclusion)
    if override := decided.get("override"):
        summary += f" {override.who} promoted it unproven: {override.reason}"
        return contest.result("review", summary, ends="promoted")

    decisions = context.record.decisions
    extensions = [one.pairs for one in decisions if one.pairs and one.release == context.candidate]
    if len(extensions) > len(plans):
        plan = fresh_plan(context, f"{context.name}-more-{len(plans) + 1}", extensions[len(plans)])
        return send(context, plan, f"The same test goes on, in {len(plan.scenes)} more scenes.")
    last = context.cycle.stages.get("review")
    if last and last.wait and last.wait.request and not (context.overdue or _all_run(contest)):
        return contest.result("review", contest.progress("review"), wait=last.wait)

    wait = context.wait("approval", None, settings.deadlines.approval_days)
    if not settings.evaluation.ask_if_inconclusive or context.now >= wait.deadline:
        return contest.result("review", summary, ends=contest.undecided)
    if contest.undecided == "supervised":
        summary += " Once closed, it runs under supervision. `flywheel cancel` keeps it off."
    return contest.result("review", f"{summary} {_CHOICES}", wait=wait)


def _all_run(contest: Contest) -> bool:
    """A sheet of the site's own may have grown past the first plan instead."""
    plans = contest.plans("trials") + contest.plans("review")
    counts = contest.tallies("trials") + contest.tallies("review")
    wanted = sum(len(one.scenes) for one in plans)
    return counts[-1].complete or sum(len(one.pairs) for one in counts) >= wanted
