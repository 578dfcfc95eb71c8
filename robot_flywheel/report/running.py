"""What a cycle measured of the release that is in production now."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from robot_flywheel.catalogue.production import counted_attempts
from robot_flywheel.evaluation.pairs import Pair
from robot_flywheel.gate.evidence import GateEvidence
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.figures import rate_in
from robot_flywheel.stats.rates import Rate, exact_rate


class Measured(NamedTuple):
    release: str
    source: str
    failing: Rate
    runs: Sequence[Pair]
    """Its own run is the first of each. Labelled episodes were picked, so they are not here."""


def measured(
    context: Context, figures: Mapping[str, float], release: str | None
) -> Measured | None:
    """`figures` are the cycle's headline. None if the cycle holds no rate of that release."""
    cycle, data = context.cycle, context.data
    if release == cycle.incumbent and (rate := rate_in(figures, "production_success")):
        failing = Rate(value=1 - rate.value, low=1 - rate.high, high=1 - rate.low, n=rate.n)
        runs = data.line_runs(counted_attempts(data, cycle))
        return Measured(release or "The line's policy", "in production", failing, runs)
    if release and release == cycle.candidate:
        runs = [pair for pair in GateEvidence(context).pairs if pair.fresh]
        if tried := exact_rate(sum(not one.runs[0].success for one in runs), len(runs)):
            return Measured(release, "on trial", tried, runs)
    return None
