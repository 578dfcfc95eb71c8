"""The last check: a share of production, for a gain too small for trials to show."""

from robot_flywheel.evaluation.futility import futility
from robot_flywheel.gate.canary import canary_pairs, canary_room
from robot_flywheel.gate.evidence import CanaryPairs, GateEvidence, stopped
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.task import stage_task
from robot_flywheel.state.record import Deployment
from robot_flywheel.state.transitions import Result
from robot_flywheel.store import folders


@stage_task
def judge_canary(context: Context) -> Result:
    data, gate = context.data, context.settings.evaluation
    candidate, incumbent = context.candidate, context.cycle.incumbent
    if not gate.max_canary_pairs:
        return Result("skipped", "evaluation.max_canary_pairs is 0.", code="disabled")
    if incumbent is None or not canary_room(context):
        summary = "A canary needs a release in production, and end-of-line results."
        return Result("skipped", summary, code="no data")
    early = stopped(context, "trials")
    if early and early.why.futile:
        return Result("skipped", "The trials showed that a canary would be futile.", code="futile")
    if not (early or data.tallies_of(context.cycle, "trials")[0].complete):
        return Result("skipped", "A canary runs only after finished trials.", code="no data")

    canary = canary_pairs(context)
    evidence = GateEvidence(context, canary)
    left = gate.max_canary_pairs - len(canary.pairs)
    running = "canary" in context.cycle.stages
    stop = None
    if not running or canary != CanaryPairs.of(context):  # only new pairs can end it
        # At its end, the pairs that could still come are those of an extension.
        stop = futility(evidence.outcomes, left or gate.max_trial_pairs, gate)
    if evidence.conclusion or context.overdue or not left or stop:
        alone = Deployment(production=incumbent)  # while the owner decides
        result = evidence.result("canary", ends=evidence.conclusion, deployment=alone)
        if stop and not evidence.conclusion:
            then = "The canary is ended." if running else "No canary runs."
            result = evidence.stopping(result, stop, then)
    else:
        result = evidence.result(
            "canary",
            wait=context.wait("canary", folders.OUTCOMES, context.settings.deadlines.canary_days),
            deployment=Deployment(production=incumbent, canary=candidate, share=gate.canary_share),
        ).but(
            code="needs canary",
            action=f"It runs {gate.canary_share:.0%} of production: send the recordings and their "
            "end-of-line results.",
        )
    lost = sum(one not in data.measured for pair in canary.pairs for one in pair)
    warning = f"{lost:,} episodes have no end-of-line result, and count as failures."
    return result.adding(warnings={"no_result": warning if lost else ""})
