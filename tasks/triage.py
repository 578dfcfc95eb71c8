"""Choosing the batch that goes to people."""

from robot_flywheel.annotation.batch_files import batch_for
from robot_flywheel.annotation.batch_plan import plan_batch
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.task import stage_task
from robot_flywheel.state.transitions import Result


@stage_task
def pick_batch(context: Context) -> Result:
    if (plan := plan_batch(context)) is None:
        return Result("skipped", "No new episode needs a label.", code="not needed")
    trials = f"Picked {len(plan.scenes)} of {plan.failed_trials} failed trials to correct."
    summary, details = trials, {}
    if plan.asks:
        summary = (
            f"Picked {len(plan.asks)} of {plan.choice.pool_size:,} episodes to label, and "
            f"{plan.to_correct} scenes to correct."
        )
        kinds = ", ".join(f"{count} {kind}" for kind, count in plan.kinds.items())
        details = {"kinds": f"To label: {kinds}.", "failed_trials": trials if plan.scenes else ""}
    return Result(
        "done",
        summary,
        code="completed",
        details=details | plan.choice.details,
        metrics=plan.metrics(),
        outputs=plan.outputs(),
        files=batch_for(context, context.name, plan.asks, plan.scenes),
    )
