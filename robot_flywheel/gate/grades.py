"""The levels of a cycle's releases, on the evidence that it has gathered."""

from robot_flywheel.catalogue.production import Production, rated_attempts
from robot_flywheel.evaluation.grading import grade
from robot_flywheel.evaluation.levels import LEVELS, Grade
from robot_flywheel.gate.evidence import GateEvidence
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.figures import shortfall
from robot_flywheel.state.record import Cycle
from robot_flywheel.stats.rates import exact_rate


def incumbent_grade(context: Context, cycle: Cycle, production: Production) -> dict[str, Grade]:
    """From this cycle's production alone, since robots wear.

    An attempt with no result counts as a failure, except as far as the audit speaks for it. The
    robot's own log earns no level.
    """
    if cycle.incumbent is None or not production.attempts:
        return {}
    data, gate = context.data, context.settings.evaluation
    earlier = context.record.release(cycle.incumbent).grade
    if earlier.level == "not deployable":
        return {}
    of_cycle = f"production episodes of cycle {cycle.number}"
    if production.verified is None:  # it keeps its level, unless the takeovers alone rule that out
        at_best = exact_rate(production.no_result, production.attempts)
        assert at_best
        level = gate.levels.level(at_best.high, None)
        if LEVELS.index(level) >= LEVELS.index(earlier.level):
            return {}
        taken = f"{production.takeovers:,} of {production.attempts:,}"
        found = Grade(level=level, reason=f"An operator took over in {taken} {of_cycle}.")
    elif production.results:
        runs = data.line_runs(rated_attempts(data, cycle).tolist())
        found = grade(runs, of_cycle, gate, production.verified.low if production.audited else 0)
        if len(runs) < production.attempts:  # the latest, whose takeovers alone are known
            level = min(
                found.level, gate.levels.level(production.verified.low, None), key=LEVELS.index
            )
            found = found.but(level=level)
        found = found.but(reason=f"{found.reason} {shortfall(production)}".strip())
    else:
        low, n = production.verified.low, production.verified.n
        reason = f"Success is at least {low:.1%}, by {production.verified_by} of {n:,} {of_cycle}."
        found = Grade(level=gate.levels.level(low, None), reason=reason)
    return {cycle.incumbent: found.but(unproven=earlier.unproven)}


def candidate_grade(context: Context) -> dict[str, Grade]:
    cycle = context.cycle
    if cycle.candidate is None:
        return {}
    if cycle.conclusion == "rejected":
        return {cycle.candidate: Grade(level="not deployable", reason=cycle.reason)}
    if not cycle.stages["regression"].round:
        return {cycle.candidate: Grade(level="not deployable", reason="It was never judged.")}
    overridden = any(
        (one.action, one.release) == ("override", cycle.candidate)
        for one in context.record.decisions
    )
    gate_evidence = GateEvidence(context)
    return {
        cycle.candidate: gate_evidence.grade.but(
            unproven=overridden and not gate_evidence.conclusion
        )
    }
