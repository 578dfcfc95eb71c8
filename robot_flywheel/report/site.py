"""What the site showed of the candidate, as the gate last ruled on it."""

from collections.abc import Mapping
from typing import NamedTuple

from robot_flywheel.charts.plot import PLOT_SUFFIX, Plot
from robot_flywheel.evaluation.gate import Ruling
from robot_flywheel.evaluation.verdict import VERDICT, Verdict
from robot_flywheel.gate.evidence import GateEvidence
from robot_flywheel.gate.ruled import last_ruled, ruled_on
from robot_flywheel.report.content import Versus
from robot_flywheel.schema import parse_json
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.figures import rate_in
from robot_flywheel.state.record import Cycle
from robot_flywheel.stats.rates import Rate, exact_rate

_TEST = f"test{PLOT_SUFFIX}"


class SiteEvidence(NamedTuple):
    ruling: Ruling
    success: Versus | None
    test: Plot | None


def site_evidence(context: Context) -> SiteEvidence | None:
    cycle = context.cycle
    if (stage := last_ruled(cycle)) is None:
        return None
    ruled, approval = cycle.stages[stage], cycle.stages.get("approval")
    if approval and approval.round and approval.inputs != ruled.inputs:
        again = GateEvidence(context).result(stage)  # a sheet may have been corrected since
        metrics = {name: value for name, value in again.metrics.items() if value is not None}
        files = dict(again.outputs)
    else:
        metrics = ruled.metrics
        files = {name: context.output(stage, name) or b"" for name in (VERDICT, _TEST)}
    success = _success(cycle, metrics)
    test = parse_json(Plot, files[_TEST], _TEST) if success else None
    return SiteEvidence(parse_json(Verdict, files[VERDICT], VERDICT).ruling, success, test)


def head_to_head(cycle: Cycle) -> Versus | None:
    stage = last_ruled(cycle)
    return _success(cycle, cycle.stages[stage].metrics) if stage else None


def _success(cycle: Cycle, metrics: Mapping[str, float]) -> Versus | None:
    ours, theirs = (rate_in(metrics, f"{role}_success") for role in ("candidate", "incumbent"))
    return Versus(ruled_on(cycle), ours, theirs) if ours else None


def share_of(share: float, n: int) -> Rate:
    """For a figure that was stored without its interval."""
    rate = exact_rate(round(share * n), n)
    assert rate, "a share is of one episode or more"
    return rate
