"""The last rung: a share of production, for a gain too small for trials to show."""

from robot_flywheel.evaluation.canary import pair_up
from robot_flywheel.evaluation.conditions import condition_of
from robot_flywheel.project.record import Deployment
from robot_flywheel.project.transitions import Result
from robot_flywheel.store import doors
from robot_flywheel.tasks.contest import CanaryPairs, Contest, production_slices
from robot_flywheel.tasks.context import Context, stage_task


@stage_task
def judge_canary(context: Context) -> Result:
    held, gate = context.held, context.settings.evaluation
    candidate, incumbent = context.candidate, context.cycle.incumbent
    if incumbent is None or not gate.max_canary_pairs or not held.line_results:
        return Result(
            "skipped",
            "A canary needs a release in production, end-of-line results, and "
            "evaluation.max_canary_pairs above 0.",
        )
    if not held.tallies_of(context.cycle, "trials")[0].complete:
        return Result("skipped", "A candidate gets no production before its trials are finished.")

    pairs, table = CanaryPairs.of(context).pairs, held.catalogue.table
    used = {episode for pair in pairs for episode in pair}
    conditions = set(map(condition_of, production_slices(context)))
    pairs += tuple(pair_up(table, held.end_of_line.success, candidate, incumbent, used, conditions))
    contest = Contest(context, CanaryPairs(pairs=pairs[: gate.max_canary_pairs]))
    summary = contest.summary
    if lost := sum(one not in held.measured for pair in contest.canary.pairs for one in pair):
        summary += f" {lost:,} episodes have no end-of-line result, and count as failures."

    if contest.conclusion or context.overdue or len(pairs) >= gate.max_canary_pairs:
        alone = Deployment(production=incumbent)  # while a person makes up their mind
        return contest.result("canary", summary, ends=contest.conclusion, deployment=alone)
    return contest.result(
        "canary",
        f"{summary} It runs {gate.canary_share:.0%} of production: send the recordings and their "
        "end-of-line results.",
        wait=context.wait("canary", doors.OUTCOMES, context.settings.deadlines.canary_days),
        deployment=Deployment(production=incumbent, canary=candidate, share=gate.canary_share),
    )
