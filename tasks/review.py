from robot_flywheel.project.transitions import Result
from robot_flywheel.tasks.context import Context, stage_task


@stage_task
def await_owner(context: Context) -> Result:
    return Result("skipped", "Not built.")
