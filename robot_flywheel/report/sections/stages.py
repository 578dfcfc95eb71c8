"""What each stage said, less the checks, which have a section of their own."""

from robot_flywheel.report.content import StageRow
from robot_flywheel.stage.context import Context
from robot_flywheel.state.message import findings, in_the_past
from robot_flywheel.state.record import CHECKS


def stages(context: Context) -> list[StageRow]:
    return [
        StageRow(stage, result.status, in_the_past(result.summary), " ".join(findings(result)[1:]))
        for stage, result in context.cycle.stages.items()
        if result.round and stage not in CHECKS
    ]
