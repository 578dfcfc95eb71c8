"""Supervised trials at the site, in fresh scenes."""

from robot_flywheel.gate.evidence import GateEvidence
from robot_flywheel.gate.trial_plans import fresh_plan, send, wait_for
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.task import stage_task
from robot_flywheel.state.transitions import Result


@stage_task
def judge_trials(context: Context) -> Result:
    if not (plans := context.data.plans_of(context.cycle, "trials")):
        most = context.settings.evaluation.max_trial_pairs
        summary = f"The plan has up to {most} scenes, and may come back part-filled."
        return send(context, fresh_plan(context, context.name, most), summary)
    gate_evidence = GateEvidence(context)
    (count,) = gate_evidence.tallies("trials")
    if gate_evidence.conclusion or count.complete:
        return gate_evidence.result("trials", gate_evidence.summary, ends=gate_evidence.conclusion)
    if context.overdue:  # the owner reviews whatever came
        summary = (
            f"{gate_evidence.summary}{gate_evidence.gaps} The trials were not finished in time."
        )
        return gate_evidence.result("trials", summary, ends=None if count.pairs else "inconclusive")
    return gate_evidence.result(
        "trials", gate_evidence.progress("trials"), wait=wait_for(context, plans[0])
    )
