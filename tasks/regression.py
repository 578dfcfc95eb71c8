"""The regression suite: at the site, what once failed and what must not get worse."""

from robot_flywheel.evaluation.regression_suite import PAST_FAILURES, suite_scenes
from robot_flywheel.gate.evidence import GateEvidence
from robot_flywheel.gate.regression import guards_if_passed, past_failures, vetoed_slices
from robot_flywheel.gate.trial_plans import new_plan, send, wait_for
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.task import stage_task
from robot_flywheel.state.transitions import Result


@stage_task
def judge_regression(context: Context) -> Result:
    if context.cycle.incumbent is None:
        return Result("skipped", "No release is in production to compare with.", code="not needed")
    if not (plans := context.data.plans_of(context.cycle, "regression")):
        return _plan(context)
    evidence = GateEvidence(context)
    if evidence.conclusion:
        return evidence.result("regression", ends=evidence.conclusion)
    if (guards := guards_if_passed(context, evidence)) is not None:
        scenes = len(evidence.tallies("regression")[0].pairs)
        figures = "; ".join(guard.describe() for guard in guards)
        return evidence.result("regression").but(
            code="passed",
            summary=f"{context.candidate} shows no regression in {scenes:,} scenes.",
            details={"guards": f"No veto: {figures}." if guards else ""},
        )
    waiting = evidence.result("regression", wait=wait_for(context, plans[0]))
    if context.overdue:
        summary = f"The regression suite missed its deadline: {waiting.summary}"
        return waiting.but(
            status="done", code="overdue", summary=summary, wait=None, ends="inconclusive"
        )
    return waiting


def _plan(context: Context) -> Result:
    vetoed, settings = vetoed_slices(context), context.settings.evaluation.regression
    scenes = suite_scenes(past_failures(context), settings, list(vetoed))
    if not scenes:
        summary = "There is no past failure or protected slice to test."
        return Result("skipped", summary, code="no data")
    past = sum(PAST_FAILURES in scene.slices for scene in scenes)
    parts = {"past failures": past, "scenes of protected slices, at most": len(scenes) - past}
    held = " and ".join(f"{count} {what}" for what, count in parts.items() if count)
    plan = new_plan(context, f"{context.name}-regression", scenes)
    why = [f"'{name}' is protected, since it vetoed {who}." for name, who in vetoed.items()]
    return send(context, plan, " ".join([f"The regression suite has {held}.", *why]))
