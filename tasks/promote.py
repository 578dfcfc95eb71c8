"""Acting on the conclusion, which closes the cycle."""

from robot_flywheel.gate.grades import candidate_grade, incumbent_grade
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.figures import headline, production_of
from robot_flywheel.stage.task import stage_task
from robot_flywheel.state.record import Deployment
from robot_flywheel.state.transitions import Result
from robot_flywheel.trends.summary import summarise_trends


@stage_task
def promote_or_keep(context: Context) -> Result:
    cycle, promoted = context.cycle, context.cycle.deploys
    production = context.candidate if promoted else context.record.deployment.production
    figures, _ = headline(context, cycle)
    grades = incumbent_grade(context, cycle, production_of(context, cycle))
    grades |= candidate_grade(context)
    if production is None:
        summary = "Nothing is in production."
    else:
        grade = grades.get(production, context.record.release(production).grade)
        summary = (
            f"{production} {'is now' if promoted else 'stays'} in production"
            f"{', unproven,' if grade.unproven else ''} at the level {grade.level}. {grade.reason}"
        )
    if cycle.conclusion == "supervised":
        summary += " Run it only with a person by. The next cycle learns from its failures."
    ahead = summarise_trends(context, figures)
    return Result(
        "done",
        f"{summary} {ahead.sentences}".strip(),
        outputs=ahead.outputs,
        headline=figures | ahead.figures | {"promoted": promoted},
        deployment=Deployment(production=production),
        grades=grades,
    )
