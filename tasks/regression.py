"""The regression suite: at the site, what once failed and what must not get worse."""

from robot_flywheel.evaluation.conditions import slice_name
from robot_flywheel.evaluation.suite import PAST_FAILURES, Failure, suite_scenes
from robot_flywheel.project.transitions import Result
from robot_flywheel.store import doors
from robot_flywheel.tasks.contest import Contest
from robot_flywheel.tasks.context import Context, stage_task
from robot_flywheel.tasks.planning import new_plan, send, wait_for


@stage_task
def judge_regression(context: Context) -> Result:
    if context.cycle.incumbent is None:
        return Result("skipped", "No release is in production to regress from.")
    if not (plans := context.held.plans_of(context.cycle, "regression")):
        return _plan(context)
    contest, (plan,) = Contest(context), plans
    (count,) = contest.tallies("regression")
    if contest.conclusion:
        return contest.result("regression", contest.summary, ends=contest.conclusion)

    protected = set(map(slice_name, context.settings.evaluation.regression.protected))
    guards = [one for one in contest.ruling.guards if one.name in {*protected, PAST_FAILURES}]
    figures = "; ".join(guard.describe() for guard in guards)
    past = sum(PAST_FAILURES in scene.slices for scene in plan.scenes)
    clear = all(guard.state == "clear" for guard in guards if guard.name in protected)
    if count.complete or (clear and len(count.pairs) >= past and not count.skipped):
        return contest.result("regression", f"No regression is shown: {figures}.")
    summary = contest.progress("regression")
    if context.overdue:
        summary += " The regression suite was not finished in time."
        return contest.result("regression", summary, ends="inconclusive")
    return contest.result("regression", summary, wait=wait_for(context, plan))


def _plan(context: Context) -> Result:
    scenes = suite_scenes(past_failures(context), context.settings.evaluation.regression)
    if not scenes:
        return Result("skipped", "No earlier cycle has a held-out failure; no slice is protected.")
    past = sum(PAST_FAILURES in scene.slices for scene in scenes)
    parts = {"past failures": past, "scenes of protected slices, at most": len(scenes) - past}
    held = " and ".join(f"{count} {what}" for what, count in parts.items() if count)
    plan = new_plan(context, f"{context.name}-regression", scenes)
    return send(context, plan, f"The regression suite has {held}. It may come back part-filled.")


def past_failures(context: Context) -> list[Failure]:
    """Held-out episodes of earlier cycles. This cycle's have had no chance to be mended."""
    held = context.held
    rows = held.catalogue.view("holdout").table
    rows = rows[rows["purpose"].eq("production") & rows["cycle"].lt(context.cycle.number)]
    return [
        Failure(
            row.Index,
            row.cycle,
            row.scene if isinstance(row.scene, str) else None,
            f"episode {row.name} of {row.recording.removeprefix(f'{doors.RECORDINGS}/')}",
            held.consensus[row.Index].failure_mode if row.Index in held.consensus else None,
        )
        for row in rows.itertuples()
        if not held.judged.get(row.Index, True)
    ]
