"""The third rung: supervised trials at the site."""

from robot_flywheel.evaluation.trials import plan_files, plan_trials, tally
from robot_flywheel.project.holdings import PLAN
from robot_flywheel.project.transitions import Result
from robot_flywheel.store import doors
from robot_flywheel.tasks.contest import Contest
from robot_flywheel.tasks.context import Context, stage_task


@stage_task
def judge_trials(context: Context) -> Result:
    settings, folder = context.settings, f"{doors.TRIALS}/{context.name}"
    wait = context.wait("trials", doors.OUTCOMES, settings.deadlines.trials_days, folder)
    if context.output("trials", PLAN) is None:
        pairs = settings.evaluation.max_trial_pairs
        plan = plan_trials(
            context.name, context.candidate, context.cycle.incumbent, pairs, context.seed("trials")
        )
        return Result(
            "waiting",
            f"The plan has up to {pairs} scenes, and the sheet may come back part-filled.",
            outputs={PLAN: plan.model_dump_json().encode()},
            files={f"{folder}/{name}": data for name, data in plan_files(plan).items()},
            wait=wait,
        )

    count = tally(context.held.plans[-1], context.held.trial_rows(context.name))
    contest = Contest(context, count.candidate, count.incumbent)
    summary, ends = contest.summary, contest.conclusion
    metrics = contest.metrics | {"trials_run": count.trials_run}
    if count.skipped and not ends:
        summary += f" The count stops at trial {count.skipped[0]}, which has no outcome."
    if not ends and not count.complete:
        if not context.overdue:
            return Result("waiting", summary, metrics, contest.outputs, wait=wait)
        # A candidate that has not been through its supervised trials gets no share of production.
        summary, ends = f"{summary} The trials were not finished in time.", "inconclusive"
    return Result(contest.status, summary, metrics, contest.outputs, ends=ends)
