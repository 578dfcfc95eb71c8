"""The first rung: the candidate has not forgotten the simulator."""

from robot_flywheel.project.production import rate_figures
from robot_flywheel.project.transitions import Result
from robot_flywheel.tasks.context import Context, stage_task
from robot_flywheel.tasks.simulate import score_in_simulation


@stage_task
def check_in_simulation(context: Context) -> Result:
    if context.cell is None:
        return Result("skipped", "The project has no simulator.")
    candidate, least = context.candidate, context.settings.evaluation.min_sim_success
    score = score_in_simulation(context.cell, context.held.release(candidate), context.settings)
    metrics = {**rate_figures("sim_success", score.success), **score.figures}
    summary = f"{candidate} succeeds in {score.success.value:.1%} of simulated scenes"
    if score.success.value < least:
        summary += f", under the {least:.0%} required."
        return Result("failed", summary, metrics, ends="rejected")
    return Result("done", f"{summary}.", metrics)
