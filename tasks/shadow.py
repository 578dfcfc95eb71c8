from robot_flywheel.project.transitions import Result
from robot_flywheel.tasks.context import Context, stage_task


@stage_task
def check_in_shadow(context: Context) -> Result:
    return Result("skipped", "Not built.")
