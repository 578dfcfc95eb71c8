"""The first policy, from simulation alone."""

from robot_flywheel.models.export import is_finite, to_onnx
from robot_flywheel.models.frames import frames_digest
from robot_flywheel.models.train import Mix, train, untrained
from robot_flywheel.project.production import rate_figures
from robot_flywheel.project.record import Deployment
from robot_flywheel.project.transitions import Result
from robot_flywheel.tasks.candidate import loss_plot, package
from robot_flywheel.tasks.context import Context, stage_task
from robot_flywheel.tasks.simulate import (
    confidence_auroc,
    expert_frames,
    score_in_simulation,
    with_coaching,
)


@stage_task
def pretrain_in_simulation(context: Context) -> Result:
    settings, cell, seed = context.settings, context.cell, context.seed("pretrain")
    if context.cycle.incumbent:
        return Result("skipped", f"{context.cycle.incumbent} is in production already.")
    if cell is None or not cell.has_expert:
        return Result("skipped", "The project has no simulator with an expert.")

    frames = expert_frames(cell, settings, seed)
    # A third of the steps make a draft, whose own mistakes join the data for the rest.
    training, first = settings.pretrain, settings.pretrain.steps // 3 + 1
    start = untrained(settings.channels, frames, seed)
    draft = train(start, Mix(frames), training.but(steps=first), seed).network
    frames = with_coaching(frames, cell, to_onnx(draft), settings, seed)
    trained = train(draft, Mix(frames), training.but(steps=training.steps - first + 1), seed + 1)
    if not is_finite(trained.network):
        summary = "Training gave weights that are not numbers. Lower pretrain.learning_rate."
        return Result("failed", summary, ends="rejected")
    release, entry = package(context, trained, None, {"simulated_frames": frames_digest(frames)})
    score, least = score_in_simulation(cell, release, settings), settings.evaluation.min_sim_success
    predicts, failures = confidence_auroc(cell, release, settings)

    good = score.success.value >= least
    summary = f"{entry.version} succeeds in {score.success.value:.1%} of simulated scenes"
    return Result(
        "done" if good else "failed",
        # The line has nothing else to run, and its failures are what the flywheel learns from.
        f"{summary}. It is published as the starting policy, unproven at the site."
        if good
        else f"{summary}, under the {least:.0%} required. Raise pretrain.steps or episodes.",
        metrics={
            **rate_figures("sim_success", score.success),
            **score.figures,
            "simulated_frames": len(frames.weights),
            "confidence_auroc": predicts,
            "confidence_auroc_failures": failures,
        },
        outputs=loss_plot(trained),
        files=release.files(),
        release=entry,
        ends=None if good else "rejected",
        headline={"sim_success_rate": score.success.value if good else None},
        cycle={"incumbent": entry.version if good else None},
        deployment=Deployment(production=entry.version) if good else None,
    )
