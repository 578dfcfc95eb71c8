"""Supervised trials at the site, in fresh scenes."""

from robot_flywheel.evaluation.futility import end_of_trials
from robot_flywheel.gate.canary import canary_room, line_still_reports
from robot_flywheel.gate.evidence import GateEvidence
from robot_flywheel.gate.trial_plans import fresh_plan, send, wait_for
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.task import stage_task
from robot_flywheel.state.transitions import Result


@stage_task
def judge_trials(context: Context) -> Result:
    if not (plans := context.data.plans_of(context.cycle, "trials")):
        most = context.settings.evaluation.max_trial_pairs
        plan = fresh_plan(context, context.name, most)
        return send(context, plan, f"The plan has up to {most} scenes.")
    evidence = GateEvidence(context)
    (count,) = evidence.tallies("trials")
    if evidence.conclusion or count.complete:
        return evidence.result("trials", ends=evidence.conclusion)
    left, gate = len(plans[0].scenes) - len(count.pairs), context.settings.evaluation
    stop = end_of_trials(evidence.outcomes, left, canary_room(context), gate)
    if stop and not count.skipped and (stop.futile or line_still_reports(context)):
        then = "Stop the trials." if stop.futile else "Stop the trials: a canary takes over."
        return evidence.stopping(evidence.result("trials"), stop, then)
    if context.overdue:  # the owner reviews whatever came
        result = evidence.result("trials", ends=None if count.pairs else "inconclusive")
        return result.but(code="overdue", summary=f"The deadline passed. {result.summary}")
    return evidence.result("trials", wait=wait_for(context, plans[0]))
