"""What each stage said, less the checks, which have a section of their own."""

from robot_flywheel.report.content import StageRow
from robot_flywheel.stage.context import Context
from robot_flywheel.state.message import findings
from robot_flywheel.state.record import CHECKS


def stages(context: Context) -> list[StageRow]:
    return [
        StageRow(stage, result.status, in_the_past(result.summary), " ".join(findings(result)[1:]))
        for stage, result in context.cycle.stages.items()
        if result.round and stage not in CHECKS
    ]


def in_the_past(summary: str) -> str:
    """A stage spoke as it ran, and production may have changed since."""
    return summary.replace(" is now in production", " went into production").replace(
        " stays in production", " stayed in production"
    )
