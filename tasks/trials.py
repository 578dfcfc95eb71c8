"""Supervised trials at the site, in fresh scenes."""

from robot_flywheel.evaluation.power import power_statement
from robot_flywheel.project.transitions import Result
from robot_flywheel.tasks.contest import Contest
from robot_flywheel.tasks.context import Context, stage_task
from robot_flywheel.tasks.planning import new_plan, on_gaps, send, wait_for


@stage_task
def judge_trials(context: Context) -> Result:
    if not (plans := context.held.plans_of(context.cycle, "trials")):
        return _plan(context)
    contest = Contest(context)
    (count,) = contest.tallies("trials")
    if contest.conclusion or count.complete:
        return contest.result("trials", contest.summary, ends=contest.conclusion)
    summary = contest.summary + on_gaps(count)
    if context.overdue:
        # A candidate that has not been through its supervised trials gets no share of production.
        summary += " The trials were not finished in time."
        return contest.result("trials", summary, ends="inconclusive")
    return contest.result("trials", summary, wait=wait_for(context, plans[0]))


def _plan(context: Context) -> Result:
    gate, cycle = context.settings.evaluation, context.cycle
    baseline = gate.levels.supervised
    if cycle.incumbent:
        baseline = min(max(cycle.metrics.get("production_success_rate", baseline), 0.01), 0.99)
    power = power_statement(baseline, gate.max_trial_pairs, gate.alpha, bool(cycle.incumbent))
    return send(
        context,
        new_plan(context, context.name, gate.max_trial_pairs).but(power=power),
        f"The plan has up to {gate.max_trial_pairs} scenes, and may come back part-filled.",
    )
