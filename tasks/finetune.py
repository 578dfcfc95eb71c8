"""Training the candidate, on simulated and real frames together."""

from robot_flywheel.models.export import is_finite
from robot_flywheel.models.train import train
from robot_flywheel.project.transitions import Result
from robot_flywheel.tasks.candidate import loss_plot, package
from robot_flywheel.tasks.context import Context, stage_task
from robot_flywheel.tasks.recipe import NO_FRAMES, NOT_FINITE, Parent, gather


@stage_task
def train_candidate(context: Context) -> Result:
    cycle, record, held = context.cycle, context.record, context.held
    incumbent = cycle.incumbent
    parent = Parent.load(context.project.objects, record.release(incumbent)) if incumbent else None
    recipe = gather(
        context.settings, cycle.number, context.cell, parent, held.catalogue, held.consensus
    )
    if recipe is None:
        return Result("skipped", NO_FRAMES, ends="no data")
    trained = train(*recipe)
    if not is_finite(trained.network):
        return Result("failed", NOT_FINITE, ends="rejected")

    stored = {"catalogue": record.data.catalogue, "labels": record.data.labels}
    digests = {name: digest for name, digest in stored.items() if digest} | recipe.digests()
    release, entry = package(context, trained, incumbent, digests)
    counts = recipe.counts()
    return Result(
        "done",
        f"Trained {entry.version} on {counts['real_frames']:,} real and "
        f"{counts['simulated_frames']:,} simulated frames, with "
        f"{trained.real_fraction:.0%} of each batch real.",
        metrics=recipe.figures(trained),
        outputs=loss_plot(trained),
        files=release.files(),
        release=entry,
        cycle={"candidate": entry.version},
    )
