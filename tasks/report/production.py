"""Production success by quarter, beside simulation."""

from collections.abc import Sequence
from datetime import date

from robot_flywheel.evaluation.outlook import starting_point
from robot_flywheel.evaluation.plateau import weigh
from robot_flywheel.project.production import measured_rows
from robot_flywheel.project.record import Cycle
from robot_flywheel.report.content import Period, Production
from robot_flywheel.tasks.context import Context
from robot_flywheel.tasks.headline import production_of, shortfall
from robot_flywheel.tasks.outlook import Report
from robot_flywheel.tasks.report.site import Showing
from robot_flywheel.tasks.signs import metrics_of, rate_in


def production(context: Context, outlook: Report, site: Showing | None) -> Production:
    cycle = context.cycle
    periods = [
        Period(
            f"Cycle {one.cycle}",
            one.release,
            one.site,
            one.simulated,
            _days(context, context.record.cycles[one.cycle - 1]),
        )
        for one in outlook.quarters
    ]
    simulated = rate_in(metrics_of(cycle, "simulation"), "sim_success")
    tried = site.success.candidate if site and site.success else None
    if simulated or tried:
        periods.append(Period("On trial", cycle.candidate, tried, simulated, on_trial=True))
    measured = production_of(context, cycle)
    causes = weigh(outlook.signs) if outlook.signs else ""
    findings = [*_findings(context, outlook), *filter(None, [shortfall(measured).strip()])]
    return Production(periods, findings, causes, measured.source if measured.rate else None)


def _findings(context: Context, outlook: Report) -> Sequence[str]:
    cycle, last = context.cycle, outlook.quarters[-1] if outlook.quarters else None
    if last and last.cycle == cycle.number:
        trends = [trend.summary for trend in (outlook.production, outlook.gap) if trend]
        return trends or [starting_point(last)]
    if cycle.conclusion == "cancelled":
        return ["A cancelled cycle hands its episodes on, and the next cycle measures them."]
    if measured_rows(context.held.catalogue.table, cycle).empty:
        return ["This cycle has no production episodes, so it has no production rate."]
    return ["This cycle has no production rate: that takes end-of-line results or an audit."]


def _days(context: Context, cycle: Cycle) -> tuple[date, date] | None:
    days = measured_rows(context.held.catalogue.table, cycle)["day"].dropna()
    return (days.min(), days.max()) if len(days) else None
