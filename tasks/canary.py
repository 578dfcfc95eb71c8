"""The last rung: a share of production, for a gain too small for trials to show."""

from robot_flywheel.evaluation.canary import pair_up
from robot_flywheel.evaluation.trials import tally
from robot_flywheel.project.record import Deployment
from robot_flywheel.project.transitions import Result
from robot_flywheel.schema import Frozen, parse_json
from robot_flywheel.store import doors
from robot_flywheel.tasks.contest import Contest
from robot_flywheel.tasks.context import Context, stage_task

PAIRS = "pairs.json"


class Pairs(Frozen):
    """Candidate's and incumbent's episodes. Only ever appended to, so the test never restarts."""

    format_version: int = 1
    pairs: tuple[tuple[str, str], ...] = ()


@stage_task
def judge_canary(context: Context) -> Result:
    held, gate = context.held, context.settings.evaluation
    candidate, incumbent = context.candidate, context.cycle.incumbent
    if incumbent is None or not gate.max_canary_pairs or not held.line_results:
        return Result(
            "skipped",
            f"{context.cycle.stages['trials'].summary} A canary needs a release in production, "
            "end-of-line results, and evaluation.max_canary_pairs above 0.",
            ends="inconclusive",
        )

    success = held.end_of_line.success
    pairs = parse_json(Pairs, context.output("canary", PAIRS) or b"{}", PAIRS).pairs
    used = {episode for pair in pairs for episode in pair}
    pairs += tuple(pair_up(held.catalogue.table, success, candidate, incumbent, used))
    pairs = pairs[: gate.max_canary_pairs]
    known = [(success[a], success[b]) for a, b in pairs if a in success and b in success]
    trials = tally(held.plans[-1], held.trial_rows(context.name))
    contest = Contest(
        context,
        trials.candidate + [ours for ours, _ in known],
        trials.incumbent + [theirs for _, theirs in known],
    )
    metrics = contest.metrics | {"canary_pairs": len(pairs)}
    outputs = contest.outputs | {PAIRS: Pairs(pairs=pairs).model_dump_json().encode()}

    if contest.conclusion or context.overdue or len(pairs) == gate.max_canary_pairs:
        ends = contest.conclusion or "inconclusive"
        return Result(contest.status, contest.summary, metrics, outputs, ends=ends)
    return Result(
        "waiting",
        f"{contest.summary} It runs {gate.canary_share:.0%} of production: send the recordings "
        "and their end-of-line results.",
        metrics,
        outputs,
        wait=context.wait("canary", doors.OUTCOMES, context.settings.deadlines.canary_days),
        deployment=Deployment(production=incumbent, canary=candidate, share=gate.canary_share),
    )
