"""Production success by quarter, beside simulation."""

from collections.abc import Sequence
from datetime import date

from robot_flywheel.catalogue.production import measured_rows
from robot_flywheel.report.content import Period, Production
from robot_flywheel.report.site import SiteEvidence
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.figures import metrics_of, production_of, rate_in, shortfall
from robot_flywheel.state.record import Cycle
from robot_flywheel.trends.estimates import starting_point
from robot_flywheel.trends.plateau import weigh
from robot_flywheel.trends.summary import TrendsReport


def production(context: Context, trends: TrendsReport, site: SiteEvidence | None) -> Production:
    cycle = context.cycle
    periods = [
        Period(
            f"Cycle {one.cycle}",
            one.release,
            one.site,
            one.simulated,
            _days(context, context.record.cycles[one.cycle - 1]),
        )
        for one in trends.quarters
    ]
    simulated = rate_in(metrics_of(cycle, "simulation"), "sim_success")
    tried = site.success.candidate if site and site.success else None
    if simulated or tried:
        periods.append(Period("On trial", cycle.candidate, tried, simulated, on_trial=True))
    measured = production_of(context, cycle)
    causes = weigh(trends.signs) if trends.signs else ""
    findings = [*_findings(context, trends), *filter(None, [shortfall(measured)])]
    return Production(periods, findings, causes, measured.source if measured.rate else None)


def _findings(context: Context, trends: TrendsReport) -> Sequence[str]:
    cycle, last = context.cycle, trends.quarters[-1] if trends.quarters else None
    if last and last.cycle == cycle.number:
        sentences = [trend.summary for trend in (trends.production, trends.gap) if trend]
        return sentences or [starting_point(last)]
    if cycle.conclusion == "cancelled":
        return ["A cancelled cycle hands its episodes on, and the next cycle measures them."]
    if measured_rows(context.data.catalogue.table, cycle).empty:
        return ["This cycle has no production episodes, so it has no production rate."]
    return ["This cycle has no production rate: that needs end-of-line results or an audit."]


def _days(context: Context, cycle: Cycle) -> tuple[date, date] | None:
    days = measured_rows(context.data.catalogue.table, cycle)["day"].dropna()
    return (days.min(), days.max()) if len(days) else None
