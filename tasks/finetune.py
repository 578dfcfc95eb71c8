"""Training the candidate, on simulated and real frames together."""

from robot_flywheel.models.export import is_finite
from robot_flywheel.models.train import train
from robot_flywheel.project.holdings import batch_of
from robot_flywheel.project.lineage import Source, Sources
from robot_flywheel.project.transitions import Result
from robot_flywheel.tasks.candidate import loss_plot, package
from robot_flywheel.tasks.context import Context, stage_task
from robot_flywheel.tasks.recipe import (
    NO_FRAMES,
    NOT_FINITE,
    Parent,
    gather,
    keep_for_control,
    teaching,
)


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

    keep_for_control(recipe)
    stored = {"catalogue": record.data.catalogue, "labels": record.data.labels}
    digests = {name: digest for name, digest in stored.items() if digest} | recipe.digests()
    release, entry = package(context, trained, incumbent, digests)
    entry = entry.but(sources=context.project.objects.put(_sources(context)))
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


def _sources(context: Context) -> bytes:
    held, sources = context.held, []
    view = held.catalogue.view("training", "validation")
    rows = view.table.loc[teaching(view, held.consensus, context.settings)]
    for row in rows[rows["takeover_frames"] > 0].itertuples():
        batch = f"cycle-{row.cycle}" if row.purpose == "correction" else None
        sources.append(Source(episode=row.Index, purpose=row.purpose, split=row.split, batch=batch))
    sources += [
        Source(
            episode=label.episode,
            purpose=rows["purpose"][label.episode],
            split=rows["split"][label.episode],
            batch=batch_of(label),
            annotator=label.annotator,
            taxonomy_version=label.taxonomy_version,
        )
        for label in held.labels
        if label.episode in rows.index and label.judgement not in held.review.held
    ]
    return Sources(sources=tuple(sources)).model_dump_json().encode()
