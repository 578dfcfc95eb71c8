"""A cycle's report: drawn on request, and left in the store when a person needs it."""

from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.operations.status import project_status
from robot_flywheel.report.content import Content
from robot_flywheel.report.past import as_known, stored
from robot_flywheel.report.running import measured
from robot_flywheel.report.sections import reliability
from robot_flywheel.report.sections.advice import outlook
from robot_flywheel.report.sections.checks import checks
from robot_flywheel.report.sections.decision import verdict
from robot_flywheel.report.sections.effort import effort
from robot_flywheel.report.sections.failures import failures
from robot_flywheel.report.sections.next_step import next_step
from robot_flywheel.report.sections.production import production
from robot_flywheel.report.sections.stages import stages
from robot_flywheel.report.site import site_evidence
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.figures import headline
from robot_flywheel.state.project import Project
from robot_flywheel.state.record import Record
from robot_flywheel.state.report_file import situation, stamp
from robot_flywheel.trends.summary import REPORT, TrendsReport, summarise_trends


def content_of(
    project: Project, record: Record, number: int, data: ProjectData | None = None
) -> Content:
    context = as_known(project, record, number, data)
    cycle, site = context.cycle, site_evidence(context)
    figures = cycle.metrics if cycle.closed_at else headline(context, cycle)[0]
    trends = stored(context, "promote", REPORT, TrendsReport)
    trends = trends or summarise_trends(context, figures).report
    quality, advised, step, alarms = reliability.quality(context), None, None, []
    if number == len(record.cycles):
        alarms = project_status(context.project, record, look_in_inboxes=False).alarms
        running = measured(context, figures, record.deployment.production)
        advised = outlook(context, figures, running, quality, trends.operator_limit)
        step = next_step(context, record, advised, alarms)
    return Content(
        project=context.settings.name,
        job=context.settings.job,
        cycle=number,
        stamp=stamp(record, cycle),
        situation=situation(record),
        as_of=context.now,
        simulated_site=project.has_simulated_site,
        incumbent=cycle.incumbent,
        candidate=cycle.candidate,
        channels=context.settings.channels,
        digests=_digests(context),
        verdict=verdict(context, record, site, alarms),
        production=production(context, trends, site),
        failures=failures(context, site),
        checks=checks(context, site),
        quality=quality,
        simulator=reliability.simulator(context, trends),
        effort=effort(context, figures, trends, site, record.rolled_back),
        outlook=advised,
        next_step=step,
        stages=stages(context),
    )


def _digests(context: Context) -> dict[str, str]:
    cycle, data = context.cycle, context.record.data
    versions = filter(None, (cycle.incumbent, cycle.candidate))
    digests = {f"weights of {one}": context.record.release(one).digest for one in versions}
    if cycle.candidate and (encoder := context.data.release(cycle.candidate).manifest.encoder):
        digests[f"encoder of {cycle.candidate}"] = encoder
    inputs = {"settings": cycle.settings, "episodes": data.catalogue, "labels": data.labels}
    return digests | {name: digest for name, digest in inputs.items() if digest}
