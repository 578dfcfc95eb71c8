"""The last check: a share of production, for a gain too small for trials to show."""

from robot_flywheel.evaluation.canary import pair_up
from robot_flywheel.evaluation.slices import condition_of
from robot_flywheel.gate.evidence import CanaryPairs, GateEvidence, production_slices
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.task import stage_task
from robot_flywheel.state.record import Deployment
from robot_flywheel.state.transitions import Result
from robot_flywheel.store import folders


@stage_task
def judge_canary(context: Context) -> Result:
    data, gate = context.data, context.settings.evaluation
    candidate, incumbent = context.candidate, context.cycle.incumbent
    if incumbent is None or not gate.max_canary_pairs or not data.line_results:
        return Result(
            "skipped",
            "A canary needs a release in production, end-of-line results, and "
            "evaluation.max_canary_pairs above 0.",
        )
    if not data.tallies_of(context.cycle, "trials")[0].complete:
        return Result("skipped", "A candidate gets no production before its trials are finished.")

    pairs, table = CanaryPairs.of(context).pairs, data.catalogue.table
    used = {episode for pair in pairs for episode in pair}
    conditions = set(map(condition_of, production_slices(context)))
    pairs += tuple(pair_up(table, data.end_of_line.success, candidate, incumbent, used, conditions))
    gate_evidence = GateEvidence(context, CanaryPairs(pairs=pairs[: gate.max_canary_pairs]))
    summary = gate_evidence.summary
    if lost := sum(one not in data.measured for pair in gate_evidence.canary.pairs for one in pair):
        summary += f" {lost:,} episodes have no end-of-line result, and count as failures."

    if gate_evidence.conclusion or context.overdue or len(pairs) >= gate.max_canary_pairs:
        alone = Deployment(production=incumbent)  # while a person makes up their mind
        return gate_evidence.result(
            "canary", summary, ends=gate_evidence.conclusion, deployment=alone
        )
    return gate_evidence.result(
        "canary",
        f"{summary} It runs {gate.canary_share:.0%} of production: send the recordings and their "
        "end-of-line results.",
        wait=context.wait("canary", folders.OUTCOMES, context.settings.deadlines.canary_days),
        deployment=Deployment(production=incumbent, canary=candidate, share=gate.canary_share),
    )
