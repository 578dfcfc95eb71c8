"""What a closing cycle says of the cycles so far."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from robot_flywheel.catalogue.operator_limit import operator_limit
from robot_flywheel.catalogue.production import rate_figures
from robot_flywheel.charts.plot import Plot, Series
from robot_flywheel.outcomes.rescue import Rescue
from robot_flywheel.schema import Frozen
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.figures import metrics_of, rate_in
from robot_flywheel.state.record import Cycle, Record
from robot_flywheel.stats.difference import Difference
from robot_flywheel.stats.rates import Rate
from robot_flywheel.trends.estimates import (
    Prediction,
    Quarter,
    ReleaseRates,
    Trend,
    gap_trend,
    pooled,
    prediction,
    production_trend,
    starting_point,
)
from robot_flywheel.trends.plateau import PlateauSign, weigh, with_operators
from robot_flywheel.trends.plateau_evidence import plateau_evidence

REPORT = "outlook.json"
_BARS = 6


class TrendsReport(Frozen):
    format_version: int = 1
    quarters: tuple[Quarter, ...]
    prediction: Prediction | None
    gap: Trend | None
    production: Trend | None
    signs: tuple[PlateauSign, ...]
    """Every check that could be made, if production has stalled."""
    operator_limit: Rescue | None = None
    """If corrections succeed no more often than the policy alone."""


class TrendsSummary(NamedTuple):
    report: TrendsReport
    warnings: dict[str, str]
    """For the stage's result, as are the rest."""
    details: dict[str, str]
    figures: dict[str, float]
    outputs: dict[str, bytes]


def summarise_trends(context: Context, figures: Mapping[str, float]) -> TrendsSummary:
    """`figures` are the closing cycle's headline figures, which the record does not have yet."""
    record, cycle = context.record, context.cycle
    cycles = [*record.cycles[:-1], cycle.but(metrics={**cycle.metrics, **figures})]
    # A cancelled cycle hands its episodes on, so its figures would count twice.
    counted = [one for one in cycles if one.conclusion != "cancelled"]
    quarters = [
        Quarter(
            cycle=one.number,
            release=one.incumbent,
            site=site,
            simulated=_simulated(record, one.incumbent),
        )
        for one in counted
        if (site := rate_in(one.metrics, "production_success"))
    ]
    measured = bool(quarters) and quarters[-1].cycle == cycle.number
    gap = gap_trend(quarters) if measured else None
    production = production_trend(quarters) if measured else None
    stalled = [
        c for c in counted if production and production.stalled and c.number >= production.since
    ]
    simulates = any(_simulated(record, entry.version) for entry in record.releases)
    limit = operator_limit(context.data, cycles)
    signs = plateau_evidence(context, stalled) if stalled else []
    report = TrendsReport(
        quarters=quarters,
        prediction=prediction(_standings(record, quarters)) if simulates else None,
        gap=gap,
        production=production,
        signs=with_operators(signs, limit) if stalled and limit else signs,
        operator_limit=limit,
    )

    trends = {"gap": gap, "production": production}
    details, warnings = {topic: one.summary for topic, one in trends.items() if one}, {}
    if not measured:
        details["no_trend"] = "This cycle has no production figure, so it shows no trend."
    elif not production:
        details["start"] = starting_point(quarters[-1])
    if stalled:
        before = f" That is before {cycle.candidate}." * (cycle.conclusion == "promoted")
        warnings["stalled"] = f"{details.pop('production')}{before} See the report for causes."
        details["causes"] = weigh(report.signs)
    if limit:
        warnings["operators"] = f"The operators are the limit: {limit.describe()}. See the report."
    if report.prediction:
        details["prediction"] = report.prediction.summary
    outputs = {REPORT: report.model_dump_json(indent=1).encode()} | _plot(quarters)
    return TrendsSummary(report, warnings, details, _figures(report), outputs)


def _simulated(record: Record, version: str | None) -> Rate | None:
    """As measured when the release was made."""
    if version is None or (made_in := record.made_in(version)) is None:
        return None
    stage = metrics_of(made_in, "simulation" if made_in.candidate == version else "pretrain")
    return rate_in(stage, "sim_success")


def _standings(record: Record, quarters: Sequence[Quarter]) -> list[ReleaseRates]:
    found = []
    for entry in record.releases:
        if (simulated := _simulated(record, entry.version)) is None:
            continue
        if ran := [one for one in quarters if one.release == entry.version]:
            found.append(
                ReleaseRates(
                    release=entry.version,
                    simulated=simulated,
                    site=pooled([one.site for one in ran]),
                    source="production",
                    cycles=[one.cycle for one in ran],
                )
            )
        elif tried := _as_candidate(record.cycles[entry.cycle - 1], entry.version, simulated):
            found.append(tried)
    return found


def _as_candidate(cycle: Cycle, version: str, simulated: Rate) -> ReleaseRates | None:
    """The canary's figure takes in the trials before it."""
    for stage in ("canary", "trials") if cycle.candidate == version else ():
        if site := rate_in(metrics_of(cycle, stage), "candidate_success"):
            return ReleaseRates(
                release=version, simulated=simulated, site=site, source=stage, cycles=[cycle.number]
            )
    return None


def _figures(report: TrendsReport) -> dict[str, float]:
    figures: dict[str, float] = {}
    if found := report.prediction:
        figures |= _with_interval("sim_site_correlation", found.correlation)
        figures |= {} if found.mmrv is None else {"sim_site_mmrv": found.mmrv}
    if report.gap:
        figures |= _with_interval("gap_change", report.gap.change)
    if report.production:
        figures |= _with_interval("production_change", report.production.change)
        figures["plateau"] = float(report.production.direction == "plateau")
    if limit := report.operator_limit:
        figures |= rate_figures("correction_success", limit.operators)
        figures |= rate_figures("second_attempt_success", limit.policy)
    return figures


def _with_interval(name: str, gap: Difference | None) -> dict[str, float]:
    return {name: gap.value, f"{name}_low": gap.low, f"{name}_high": gap.high} if gap else {}


def _plot(quarters: Sequence[Quarter]) -> dict[str, bytes]:
    """The last few cycles' gaps or, with no simulator, their production success."""
    gaps: list[tuple[Quarter, Difference | Rate]] = [
        (one, one.gap) for one in quarters if one.simulated
    ]
    bars = (gaps or [(one, one.site) for one in quarters])[-_BARS:]
    names = [
        f"{one.cycle}{f': {one.release}' if one.release else ''}, "
        f"{100 * bar.low:.1f}\N{NO-BREAK SPACE}to\N{NO-BREAK SPACE}{100 * bar.high:.1f}"
        for one, bar in bars
    ]
    plot = Plot(
        title="Simulated minus production success" if gaps else "Production success",
        x_label="Cycle, release and 95% interval",
        y_label="Points" if gaps else "Per cent",
        series=[Series(name="estimate", x=names, y=[100 * bar.value for _, bar in bars])],
    )
    return plot.as_output("outlook") if bars else {}
