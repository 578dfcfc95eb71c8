"""Looking at what production has delivered."""

from datetime import UTC, datetime

from prefect import task
from prefect.cache_policies import NO_CACHE

from robot_flywheel.project.alarms import Watch
from robot_flywheel.project.lease import Lease
from robot_flywheel.project.project import Project
from robot_flywheel.project.record import Record
from robot_flywheel.project.transitions import graded, with_figures
from robot_flywheel.project.watching import look
from robot_flywheel.tasks.context import Context
from robot_flywheel.tasks.grades import incumbent_grade
from robot_flywheel.tasks.headline import production_figures, production_of


@task(name="watch production", cache_policy=NO_CACHE, persist_result=False)
def watch_production(lease: Lease) -> tuple[Watch, bool]:
    return look(lease.project, lease.record, datetime.now(UTC))


def measured_again(project: Project, record: Record) -> Record:
    """The open cycle's rate and its incumbent's level follow the data, whenever that arrives."""
    cycle = record.open_cycle
    if not (cycle and "triage" in cycle.stages):
        return record
    context = Context(project, record, "collect", datetime.now(UTC))
    production = production_of(context, cycle)
    record = with_figures(record, production_figures(context, cycle, production))
    return graded(record, incumbent_grade(context, cycle, production))
