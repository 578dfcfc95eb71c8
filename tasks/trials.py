"""Supervised trials at the site, in fresh scenes."""

from robot_flywheel.project.transitions import Result
from robot_flywheel.tasks.contest import Contest
from robot_flywheel.tasks.context import Context, stage_task
from robot_flywheel.tasks.planning import fresh_plan, send, wait_for


@stage_task
def judge_trials(context: Context) -> Result:
    if not (plans := context.held.plans_of(context.cycle, "trials")):
        most = context.settings.evaluation.max_trial_pairs
        summary = f"The plan has up to {most} scenes, and may come back part-filled."
        return send(context, fresh_plan(context, context.name, most), summary)
    contest = Contest(context)
    (count,) = contest.tallies("trials")
    if contest.conclusion or count.complete:
        return contest.result("trials", contest.summary, ends=contest.conclusion)
    if context.overdue:  # the owner reviews whatever came
        summary = f"{contest.summary}{contest.gaps} The trials were not finished in time."
        return contest.result("trials", summary, ends=None if count.pairs else "inconclusive")
    return contest.result("trials", contest.progress("trials"), wait=wait_for(context, plans[0]))
