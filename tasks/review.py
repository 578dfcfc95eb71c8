"""The evidence has run out with no verdict. The owner extends, closes or overrides."""

from robot_flywheel.gate.evidence import GateEvidence
from robot_flywheel.gate.trial_plans import fresh_plan, send
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.task import stage_task
from robot_flywheel.state.transitions import Result

_CHOICES = "Run `flywheel extend`, `flywheel close`, or `flywheel override --reason ...`."


@stage_task
def await_owner(context: Context) -> Result:
    gate_evidence, settings = GateEvidence(context), context.settings
    summary, plans = gate_evidence.summary + gate_evidence.gaps, gate_evidence.plans("review")
    decided = {
        one.action: one for one in context.record.decisions if one.release == context.candidate
    }
    # What arrived after the owner spoke can stop a promotion, and can never bring one about.
    if gate_evidence.conclusion != "rejected" and (closed := decided.get("close")):
        summary += f" {closed.who} closed the cycle."
        return gate_evidence.result("review", summary, ends=gate_evidence.undecided)
    if gate_evidence.conclusion:
        return gate_evidence.result("review", summary, ends=gate_evidence.conclusion)
    if override := decided.get("override"):
        summary += f" {override.who} promoted it unproven: {override.reason}"
        return gate_evidence.result("review", summary, ends="promoted")

    decisions = context.record.decisions
    extensions = [one.pairs for one in decisions if one.pairs and one.release == context.candidate]
    if len(extensions) > len(plans):
        plan = fresh_plan(context, f"{context.name}-more-{len(plans) + 1}", extensions[len(plans)])
        return send(context, plan, f"The same test goes on, in {len(plan.scenes)} more scenes.")
    last = context.cycle.stages.get("review")
    if (
        last
        and last.wait
        and last.wait.request
        and not (context.overdue or _all_run(gate_evidence))
    ):
        return gate_evidence.result("review", gate_evidence.progress("review"), wait=last.wait)

    wait = context.wait("approval", None, settings.deadlines.approval_days)
    if not settings.evaluation.ask_if_inconclusive or context.now >= wait.deadline:
        return gate_evidence.result("review", summary, ends=gate_evidence.undecided)
    if gate_evidence.undecided == "supervised":
        summary += " Once closed, it runs under supervision. `flywheel cancel` keeps it off."
    return gate_evidence.result("review", f"{summary} {_CHOICES}", wait=wait)


def _all_run(gate_evidence: GateEvidence) -> bool:
    """A sheet of the site's own may have grown past the first plan instead."""
    plans = gate_evidence.plans("trials") + gate_evidence.plans("review")
    counts = gate_evidence.tallies("trials") + gate_evidence.tallies("review")
    wanted = sum(len(one.scenes) for one in plans)
    return counts[-1].complete or sum(len(one.pairs) for one in counts) >= wanted
