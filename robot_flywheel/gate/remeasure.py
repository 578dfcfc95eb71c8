"""Keeping the open cycle's production rate up to date."""

from datetime import UTC, datetime

from robot_flywheel.gate.grades import incumbent_grade
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.figures import production_figures, production_of
from robot_flywheel.state.project import Project
from robot_flywheel.state.record import Record
from robot_flywheel.state.transitions import graded, with_figures


def measured_again(project: Project, record: Record) -> Record:
    """The open cycle's rate and its incumbent's level follow the data, whenever that arrives."""
    cycle = record.open_cycle
    if not (cycle and "triage" in cycle.stages):
        return record
    context = Context(project, record, "collect", datetime.now(UTC))
    production = production_of(context, cycle)
    record = with_figures(record, production_figures(context, cycle, production))
    return graded(record, incumbent_grade(context, cycle, production))
