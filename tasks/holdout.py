"""The second rung: the candidate follows people on real episodes that it never saw."""

import numpy as np

from robot_flywheel.evaluation.holdout import Holdout, shown_worse
from robot_flywheel.models.export import from_checkpoint
from robot_flywheel.project.plot import Plot, Series
from robot_flywheel.project.transitions import Result
from robot_flywheel.tasks.context import Context, stage_task
from robot_flywheel.tasks.recipe import driven_well


@stage_task
def check_on_holdout(context: Context) -> Result:
    held, settings, incumbent = context.held, context.settings, context.cycle.incumbent
    scored = driven_well(held.catalogue.view("holdout"), held.consensus, settings.channels.fps)
    if not scored:
        return Result("skipped", "The holdout has no demonstration or correction to compare with.")

    checkpoint = context.project.objects.get(context.record.release(context.candidate).checkpoint)
    network = from_checkpoint(checkpoint, settings.channels)
    holdout = Holdout(list(scored), list(scored.values()), network.action_scale.numpy())
    errors = {
        "candidate": holdout.error_of(held.release(context.candidate).policy()),
        "repeat_last_action": holdout.error_of_repeating(),
        "mean_action": holdout.error_of_constant(network.action_mean.numpy()),
    }
    if incumbent:
        errors["incumbent"] = holdout.error_of(held.release(incumbent).policy())
    reference = errors["incumbent" if incumbent else "mean_action"]
    worse = shown_worse(errors["candidate"], reference, settings.evaluation.holdout.margin)

    means = {name: float(each.mean()) for name, each in errors.items() if np.isfinite(each).all()}
    bars = Series(
        name="error", x=[name.replace("_", " ") for name in means], y=list(means.values())
    )
    return Result(
        "failed" if worse else "done",
        f"On {len(scored)} held-out episodes {context.candidate} has an action error of "
        f"{errors['candidate'].mean():.3f}, {'clearly worse than' if worse else 'against'} "
        f"{reference.mean():.3f} for {incumbent or 'always giving the mean action'}. "
        f"Repeating the last action scores {means['repeat_last_action']:.3f}.",
        metrics={"episodes": len(scored), **{f"{name}_error": means[name] for name in means}},
        outputs=Plot(
            title="Action error on the real holdout",
            y_label="RMS error / the action's spread",
            series=[bars],
        ).as_output("holdout"),
        ends="rejected" if worse else None,
    )
