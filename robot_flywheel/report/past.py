"""A cycle with only what was known when it closed."""

from copy import copy
from typing import TypeVar

from pydantic import BaseModel

from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.schema import parse_json
from robot_flywheel.stage.context import Context
from robot_flywheel.state.project import Project
from robot_flywheel.state.record import Record, Stage

M = TypeVar("M", bound=BaseModel)


def as_known(project: Project, record: Record, number: int, data: ProjectData | None) -> Context:
    """Releases keep today's grades, so a closed cycle's come from its own summaries.

    `data` is what the cycle's last stage has just loaded, which is most of a report's cost.
    """
    cycle = record.cycles[number - 1]
    if cycle.closed_at and not data:
        then = record.but(
            cycles=record.cycles[:number],
            data=cycle.after,
            releases=[one for one in record.releases if one.cycle <= number],
            decisions=[one for one in record.decisions if one.at <= cycle.closed_at],
        )
        project, record = _with_old_words(project, record, then), then
    latest = max((one.ended_at for one in cycle.stages.values()), default=cycle.opened_at)
    context = Context(project, record, "promote", latest)
    context.data = data or context.data
    return context


def _with_old_words(project: Project, now: Record, then: Record) -> Project:
    """The oldest taxonomy that can read its labels: one may have changed in mid-cycle."""
    needed = max((one.taxonomy_version for one in ProjectData(project, then).history), default=0)
    for settings in map(project.settings_of, now.cycles[len(then.cycles) - 1 :]):
        if settings.taxonomy.version >= needed:
            old = copy(project)
            old.settings = project.settings.but(taxonomy=settings.taxonomy, labels=settings.labels)
            return old
    return project


def stored(context: Context, stage: Stage, name: str, model: type[M]) -> M | None:
    data = context.output(stage, name)
    return parse_json(model, data, name) if data else None
