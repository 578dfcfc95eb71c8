"""The regression suite: at the site, what once failed and what must not get worse."""

from robot_flywheel.evaluation.regression_suite import PAST_FAILURES, suite_scenes
from robot_flywheel.evaluation.slices import slice_name
from robot_flywheel.gate.evidence import GateEvidence
from robot_flywheel.gate.regression import past_failures
from robot_flywheel.gate.trial_plans import new_plan, send, wait_for
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.task import stage_task
from robot_flywheel.state.transitions import Result


@stage_task
def judge_regression(context: Context) -> Result:
    if context.cycle.incumbent is None:
        return Result("skipped", "No release is in production to regress from.")
    if not (plans := context.data.plans_of(context.cycle, "regression")):
        return _plan(context)
    gate_evidence, (plan,) = GateEvidence(context), plans
    (count,) = gate_evidence.tallies("regression")
    if gate_evidence.conclusion:
        return gate_evidence.result(
            "regression", gate_evidence.summary, ends=gate_evidence.conclusion
        )

    protected = set(map(slice_name, context.settings.evaluation.regression.protected))
    guards = [one for one in gate_evidence.ruling.guards if one.name in {*protected, PAST_FAILURES}]
    figures = "; ".join(guard.describe() for guard in guards)
    past = sum(PAST_FAILURES in scene.slices for scene in plan.scenes)
    clear = all(guard.state == "clear" for guard in guards if guard.name in protected)
    if count.complete or (clear and len(count.pairs) >= past and not count.skipped):
        return gate_evidence.result("regression", f"No regression is shown: {figures}.")
    summary = gate_evidence.progress("regression")
    if context.overdue:
        summary += " The regression suite was not finished in time."
        return gate_evidence.result("regression", summary, ends="inconclusive")
    return gate_evidence.result("regression", summary, wait=wait_for(context, plan))


def _plan(context: Context) -> Result:
    scenes = suite_scenes(past_failures(context), context.settings.evaluation.regression)
    if not scenes:
        return Result("skipped", "No earlier cycle has a held-out failure; no slice is protected.")
    past = sum(PAST_FAILURES in scene.slices for scene in scenes)
    parts = {"past failures": past, "scenes of protected slices, at most": len(scenes) - past}
    held = " and ".join(f"{count} {what}" for what, count in parts.items() if count)
    plan = new_plan(context, f"{context.name}-regression", scenes)
    return send(context, plan, f"The regression suite has {held}. It may come back part-filled.")
