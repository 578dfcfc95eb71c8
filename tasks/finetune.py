"""Training the candidate, on simulated and real frames together."""

from robot_flywheel.labels.weights import frame_weights
from robot_flywheel.models.export import from_checkpoint, is_finite
from robot_flywheel.models.frames import Frames, frames_digest, frames_of
from robot_flywheel.models.train import Mix, train, untrained
from robot_flywheel.project.catalogue import Catalogue
from robot_flywheel.project.transitions import Result
from robot_flywheel.tasks.candidate import loss_plot, package
from robot_flywheel.tasks.context import Context, stage_task
from robot_flywheel.tasks.simulate import expert_frames, with_coaching


@stage_task
def train_candidate(context: Context) -> Result:
    settings, cell, seed = context.settings, context.cell, context.seed("finetune")
    tuning, parent, catalogue = settings.finetune, context.cycle.incumbent, context.held.catalogue
    real = real_frames(context, catalogue.view("training"))
    if real is None:
        summary = "No demonstration, correction or labelled success is in the training split."
        return Result("skipped", summary, ends="no data")
    sim = expert_frames(cell, settings, seed) if cell and cell.has_expert else None

    if parent:
        checkpoint = context.project.objects.get(context.record.release(parent).checkpoint)
        start = from_checkpoint(checkpoint, settings.channels)
        if cell and sim:
            sim = with_coaching(sim, cell, context.held.release(parent).weights, settings, seed)
    else:
        start = untrained(settings.channels, real, seed)
    mix = Mix(sim, real, tuning.real_fraction)
    trained = train(start, mix, tuning, seed, real_frames(context, catalogue.view("validation")))
    if not is_finite(trained.network):
        summary = "Training gave weights that are not numbers. Lower finetune.learning_rate."
        return Result("failed", summary, ends="rejected")

    data = context.record.data
    digests = {
        "catalogue": data.catalogue,
        "labels": data.labels,
        "real_frames": frames_digest(real),
        "simulated_frames": sim and frames_digest(sim),
    }
    release, entry = package(context, trained, parent, {k: v for k, v in digests.items() if v})
    at = trained.steps.index(trained.chosen_step)
    return Result(
        "done",
        f"Trained {entry.version} on {len(real.weights):,} real and "
        f"{len(sim.weights) if sim else 0:,} simulated frames, with "
        f"{trained.real_fraction:.0%} of each batch real.",
        metrics={
            "realised_real_fraction": trained.real_fraction,
            "real_frames": len(real.weights),
            "simulated_frames": len(sim.weights) if sim else 0,
            "training_loss": trained.training_loss[at],
            "validation_loss": trained.validation_loss[at] if trained.validation_loss else None,
            "chosen_step": trained.chosen_step,
        },
        outputs=loss_plot(trained),
        files=release.files(),
        release=entry,
        cycle={"candidate": entry.version},
    )


def real_frames(context: Context, view: Catalogue) -> Frames | None:
    """Frames in which a person drove, or that a person vouched for."""
    table, labels, settings = view.table, context.held.consensus, context.settings
    chosen = settings.finetune.data
    table = table[table["purpose"].isin(chosen.purposes) & table["cycle"].ge(chosen.since_cycle)]
    table = table[table["robot"].isin(chosen.robots)] if chosen.robots else table
    useful = table.index[table["takeover_frames"].gt(0) | table.index.isin(labels)]
    fps, autonomous = settings.channels.fps, settings.finetune.autonomous_weight
    weighted = (
        (episode, frame_weights(episode, labels.get(name), fps, autonomous))
        for name, episode in zip(useful, view.stream(useful), strict=True)
    )
    return frames_of(weighted, settings.channels)
