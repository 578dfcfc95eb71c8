"""Choosing the batch that goes to people."""

from robot_flywheel.annotation.batch_files import batch_for
from robot_flywheel.annotation.batch_plan import plan_batch
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.task import stage_task
from robot_flywheel.state.transitions import Result


@stage_task
def pick_batch(context: Context) -> Result:
    plan = plan_batch(context)
    trials = f"Picked {len(plan.scenes)} of {plan.failed_trials} failed trials to correct."
    kinds = ", ".join(f"{count} {kind}" for kind, count in plan.kinds.items())
    known = sum(not pick.label and pick.kind != "similar" for pick in plan.choice.picks)
    delivered = f" {plan.delivered:,} corrections have come already." * bool(plan.delivered)
    details = {
        "kinds": f"To label: {kinds}." if kinds else "",
        "known": f"{known} more picks have a known outcome, so need no label." if known else "",
        "failed_trials": trials if plan.failed_trials and plan.scenes and plan.asks else "",
        "rejection": plan.remedy.describe() if plan.remedy else "",
    }
    if limit := plan.operator_limit:
        details["operators"] = f"Few failures are sent for correction, since {limit.describe()}."
    result = Result(
        "skipped",
        f"No episode needs a label or a correction.{delivered}",
        code="not needed",
        details=details | plan.choice.details,
        metrics=plan.metrics(),
        outputs=plan.outputs(),
    )
    if not (plan.asks or plan.scenes):
        return result
    picked = (
        f"Picked {plan.kinds.total()} of {plan.choice.pool_size:,} episodes to label, and "
        f"{plan.to_correct} scenes to correct."
    )
    return result.but(
        status="done",
        summary=(picked if plan.asks or plan.remedy else trials) + delivered,
        code="completed",
        files=batch_for(context, context.name, plan.asks, plan.scenes),
    )
