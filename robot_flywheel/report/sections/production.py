"""Production success by quarter, beside simulation, and by task and week."""

from collections.abc import Sequence
from datetime import date, timedelta
from itertools import dropwhile

from robot_flywheel.catalogue.breakdown import success_by
from robot_flywheel.catalogue.explored import cost_in
from robot_flywheel.catalogue.production import measured_rows
from robot_flywheel.charts.success_by_week import MOST_TASKS
from robot_flywheel.report.content import Period, Production, Weeks
from robot_flywheel.report.site import SiteEvidence
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.figures import metrics_of, production_of, rate_in, shortfall
from robot_flywheel.state.record import Cycle
from robot_flywheel.trends.estimates import starting_point
from robot_flywheel.trends.plateau import weigh
from robot_flywheel.trends.summary import TrendsReport

_MOST_WEEKS = 13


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
    if explored := cost_in(context.data, cycle).sentence:
        findings.append(f"{explored} Episodes that explored are in no other rate here.")
    recorded = cycle.metrics.get("production_success_n")
    if cycle.closed_at and measured.rate and measured.rate.n != recorded:
        measured = measured._replace(with_log=None)  # version 0.1.0 did not count the log
    source = measured.source if measured.rate else None
    return Production(periods, findings, causes, source, _weeks(context))


def _weeks(context: Context) -> Weeks | None:
    found = success_by(context.project, context.record, ("task", "week"), context.data)
    if not (tasks := found.weeks_by_task()):
        return None
    every = sorted({week for weeks in tasks.values() for week in weeks})
    first, last = date.fromisoformat(every[0]), date.fromisoformat(every[-1])
    span = (last - first).days // 7 + 1
    mondays = [last - timedelta(weeks=back) for back in reversed(range(min(span, _MOST_WEEKS)))]
    mondays = [*dropwhile(lambda monday: str(monday) not in every, mondays)]
    rates = {
        task: [one.rate if (one := weeks.get(str(monday))) else None for monday in mondays]
        for task, weeks in tasks.items()
    }
    shown = dict([one for one in rates.items() if any(one[1])][:MOST_TASKS])
    notes = [f"From {found.total.source}, with 95% intervals.", *found.notes]
    if span > len(mondays) or len(tasks) > len(shown):
        notes.append("`flywheel status --by task,week` has the other weeks and tasks too.")
    return Weeks(mondays, shown, notes)


def _findings(context: Context, trends: TrendsReport) -> Sequence[str]:
    cycle, last = context.cycle, trends.quarters[-1] if trends.quarters else None
    if last and last.cycle == cycle.number:
        sentences = [trend.summary for trend in (trends.production, trends.gap) if trend]
        return sentences or [starting_point(last)]
    if cycle.conclusion == "cancelled":
        return ["A cancelled cycle hands its episodes on, and the next cycle measures them."]
    if measured_rows(context.data.catalogue.table, cycle).empty:
        return ["This cycle has no production episodes, so it has no production rate."]
    return ["This cycle has no production rate: no attempt has an outcome that counts."]


def _days(context: Context, cycle: Cycle) -> tuple[date, date] | None:
    days = measured_rows(context.data.catalogue.table, cycle)["day"].dropna()
    return (days.min(), days.max()) if len(days) else None
