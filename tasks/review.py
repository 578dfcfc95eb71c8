"""The evidence has run out with no verdict. The owner extends, closes or overrides."""

from robot_flywheel.gate.evidence import GateEvidence, found_futile
from robot_flywheel.gate.owner import decisions_on_candidate, extensions
from robot_flywheel.gate.trial_plans import fresh_plan, send
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.task import stage_task
from robot_flywheel.state.transitions import Result

_CHOICES = "Run `flywheel extend`, `flywheel close`, or `flywheel override --reason ...`."
_IF_FUTILE = "Run `flywheel close`, or `flywheel override --reason ...`."
_SUPERVISED = "If you close the cycle, it runs under supervision. `flywheel cancel` prevents that."


@stage_task
def await_owner(context: Context) -> Result:
    evidence, settings = GateEvidence(context), context.settings
    decided = decisions_on_candidate(context)
    # What arrived after the owner spoke can stop a promotion, and can never bring one about.
    if evidence.conclusion != "rejected" and (closed := decided.get("close")):
        result = evidence.result("review", ends=evidence.undecided)
        return result.but(code="closed", summary=f"{result.summary} {closed.who} closed the cycle.")
    if evidence.conclusion:
        return evidence.result("review", ends=evidence.conclusion)
    if override := decided.get("override"):
        result = evidence.result("review", ends="promoted")
        summary = f"{result.summary} {override.who} promoted it unproven: {override.reason}"
        return result.but(code="overridden", summary=summary)

    planned, wanted = len(evidence.plans("review")), extensions(context)
    if len(wanted) > planned:
        plan = fresh_plan(context, f"{context.name}-more-{planned + 1}", wanted[planned])
        return send(context, plan, f"The same test continues, in {len(plan.scenes)} more scenes.")
    last = context.cycle.stages.get("review")
    if last and last.wait and last.wait.request and not (context.overdue or evidence.all_run):
        return evidence.result("review", wait=last.wait)

    wait = context.wait("approval", None, settings.deadlines.approval_days)
    asks = settings.evaluation.ask_if_inconclusive and context.now < wait.deadline
    result = evidence.result(
        "review", wait=wait if asks else None, ends=None if asks else evidence.undecided
    )
    if futile := found_futile(context):
        result = result.but(summary=f"{result.summary} {futile.describe()}")
    if not asks:
        return result
    result = result.but(code="needs review", action=_IF_FUTILE if futile else _CHOICES)
    return result.adding(
        warnings={"supervised": _SUPERVISED * (evidence.undecided == "supervised")}
    )
