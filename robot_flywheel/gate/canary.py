"""Pairing a canary's production episodes with the incumbent's."""

from robot_flywheel.evaluation.canary import pair_up
from robot_flywheel.evaluation.slices import condition_of
from robot_flywheel.gate.evidence import CanaryPairs
from robot_flywheel.gate.tasks import latest_production, production_slices
from robot_flywheel.outcomes.success import among
from robot_flywheel.stage.context import Context


def canary_room(context: Context) -> int:
    """The pairs that a canary could add. It needs an incumbent, and end-of-line results."""
    possible = context.cycle.incumbent and context.data.line_results
    return context.settings.evaluation.max_canary_pairs if possible else 0


def line_still_reports(context: Context) -> bool:
    """Results that are old, or match no episode, promise a canary nothing."""
    return bool(among(latest_production(context).index, context.data.end_of_line.success).any())


def canary_pairs(context: Context) -> CanaryPairs:
    """Those of earlier rounds and then the new ones, up to `evaluation.max_canary_pairs`."""
    data, incumbent, pairs = context.data, context.cycle.incumbent, CanaryPairs.of(context).pairs
    assert incumbent, "a canary runs beside a release in production"
    used = {episode for pair in pairs for episode in pair}
    conditions = set(map(condition_of, production_slices(context)))
    table, success = data.catalogue.table, data.end_of_line.success
    pairs += tuple(pair_up(table, success, context.candidate, incumbent, used, conditions))
    return CanaryPairs(pairs=pairs[: context.settings.evaluation.max_canary_pairs])
