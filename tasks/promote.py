"""Acting on the conclusion, which closes the cycle."""

from robot_flywheel.gate.grades import candidate_grade, incumbent_grade
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.figures import headline
from robot_flywheel.stage.task import stage_task
from robot_flywheel.state.record import Deployment
from robot_flywheel.state.transitions import Result
from robot_flywheel.trends.summary import summarise_trends

_SUPERVISED = "Run it only with an operator present. The next cycle learns from its failures."


@stage_task
def promote_or_keep(context: Context) -> Result:
    cycle, promoted = context.cycle, context.cycle.deploys
    running = context.candidate if promoted else context.record.deployment.production
    figures, production = headline(context, cycle)
    grades = incumbent_grade(context, cycle, production) | candidate_grade(context)
    if running is None:
        summary = "Nothing is in production."
    else:
        grade = grades.get(running, context.record.release(running).grade)
        summary = (
            f"{running} {'went into' if promoted else 'stayed in'} production"
            f"{', unproven,' if grade.unproven else ''} at the level {grade.level}. {grade.reason}"
        )
    trends = summarise_trends(context, figures)
    return Result(
        "done",
        summary.strip(),
        code="promoted" if promoted else "kept",
        action=_SUPERVISED if cycle.conclusion == "supervised" else "",
        warnings=trends.warnings,
        details=trends.details,
        outputs=trends.outputs,
        headline=figures | trends.figures | {"promoted": promoted},
        deployment=Deployment(production=running),
        grades=grades,
    )
