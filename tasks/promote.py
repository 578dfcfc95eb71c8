"""Acting on the conclusion, which closes the cycle."""

from robot_flywheel.project.record import Deployment
from robot_flywheel.project.transitions import Result
from robot_flywheel.tasks.context import Context, stage_task
from robot_flywheel.tasks.headline import headline


@stage_task
def promote_or_keep(context: Context) -> Result:
    promoted = context.cycle.conclusion == "promoted"
    production = context.candidate if promoted else context.record.deployment.production
    if production is None:
        summary = "Nothing is in production."
    else:
        summary = f"{production} {'is now' if promoted else 'stays'} in production."
    figures, _ = headline(context, context.cycle)
    return Result(
        "done",
        summary,
        headline=figures | {"promoted": promoted},
        deployment=Deployment(production=production),
    )
