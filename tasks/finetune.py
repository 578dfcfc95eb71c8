"""Training the candidate, on simulated and real frames together."""

from robot_flywheel.models.export import is_finite
from robot_flywheel.project.checkpoints import keep
from robot_flywheel.project.frozen import frozen_encoder
from robot_flywheel.project.holdings import ENCODER_CHECKPOINT
from robot_flywheel.project.lineage import sources_of
from robot_flywheel.project.mix import MIX
from robot_flywheel.project.shortfall import mistake_in, too_narrow
from robot_flywheel.project.teaching import teaching, weighed
from robot_flywheel.project.trainer import LOG, log_file
from robot_flywheel.project.transitions import Result
from robot_flywheel.robot.release import ENCODER, Lineage
from robot_flywheel.store.objects import digest_of
from robot_flywheel.tasks.calibrated import choose
from robot_flywheel.tasks.candidate import loss_plot, package
from robot_flywheel.tasks.context import Context, stage_task
from robot_flywheel.tasks.inputs import lost_before_training, lost_sight
from robot_flywheel.tasks.outside import filming_of, mix_of, trained_outside
from robot_flywheel.tasks.recipe import NO_FRAMES, NOT_FINITE, Given, Parent, gather


@stage_task
def train_candidate(context: Context) -> Result:
    cycle, record, held = context.cycle, context.record, context.held
    incumbent = cycle.incumbent
    if stopped := _without_its_data(context):
        return stopped
    if context.project.settings.outside.trainer:
        return _train_outside(context)
    if incumbent and record.release(incumbent).kind == "outside":
        summary = f"{incumbent} is an outside checkpoint. To train it, set outside.trainer."
        return Result("skipped", summary, ends="inconclusive")
    if cause := lost_sight(context):
        return _stopped(cause)
    parent = Parent.load(context.project.objects, record.release(incumbent)) if incumbent else None
    given = Given.held(held, context.cell)
    recipe = gather(context.settings, cycle.number, context.cell, parent, given)
    if recipe is None:
        return Result("skipped", NO_FRAMES, ends="no data")
    choice = choose(recipe, given, context.settings)
    recipe, trained = choice.recipe, choice.trained or choice.recipe.train()
    if not is_finite(trained.network):
        return Result("failed", NOT_FINITE, ends="rejected")

    digests, encoder = _data(context) | recipe.digests(), frozen_encoder(context.project, record)
    encoder = context.project.objects.get(held.encoder[ENCODER]) if held.encoder else encoder
    release, entry = package(context, trained, incumbent, digests, encoder)
    view = held.catalogue.view("training", "validation")
    taught = teaching(view, held.consensus, context.settings)
    if held.encoder:  # it learns from every mark, whatever the choice of data
        marked = [name for name, label in held.consensus.items() if label.keypoints]
        taught = list(dict.fromkeys([*taught, *view.table.index.intersection(marked)]))
    sources = context.project.objects.put(sources_of(held, taught))
    entry = entry.but(sources=sources, encoder_checkpoint=held.encoder.get(ENCODER_CHECKPOINT))
    counts = recipe.counts()
    simulated = counts["simulated_frames"] + counts["repaired_frames"]
    mended = f" ({counts['repaired_frames']:,} as measured)" * bool(counts["repaired_frames"])
    return Result(
        "done",
        f"Trained {entry.version} on {counts['real_frames']:,} real and "
        f"{simulated:,} simulated frames{mended}, with "
        f"{trained.real_fraction:.0%} of each batch real. {choice.reason}".strip(),
        metrics={**recipe.figures(trained), **choice.figures},
        outputs=loss_plot(trained),
        files=release.files(),
        release=entry,
        cycle={"candidate": entry.version},
    )


def _without_its_data(context: Context) -> Result | None:
    """A simulator alone would give a candidate, but not the one that the settings ask for."""
    held, settings = context.held, context.settings
    tuning, view = settings.finetune, held.catalogue.view("training")
    if cause := mistake_in(tuning.data, held.catalogue.table, context.cycle.number):
        return _stopped(cause)
    if context.cell and not tuning.real_fraction:
        return None
    if any(weights.any() for _, weights in weighed(view, held.consensus, settings)):
        return None
    if cause := too_narrow(view, held.consensus, settings):
        return _stopped(cause)
    driven = view.table["takeover_frames"].gt(0).sum()
    unused = f" The {driven:,} in which a person drove failed, or are excluded." * bool(driven)
    return Result("skipped", NO_FRAMES + unused, ends="no data")


def _stopped(cause: str) -> Result:
    summary = f"No candidate was trained. {cause} The next cycle trains with the same labels."
    return Result("failed", summary, ends="no data")


def _train_outside(context: Context) -> Result:
    project, cycle = context.project, context.cycle
    given = Given.held(context.held, context.cell)
    filming = filming_of(context, given)
    if filming.episodes and (cause := lost_before_training(context, filming)):
        return _stopped(cause)
    mix = mix_of(context, given, filming)
    notes = "".join(f" {note}" for note in mix.notes)
    if not mix.real_episodes:
        return Result("skipped", NO_FRAMES + notes, ends="no data")
    contents = mix.contents.model_dump_json().encode()
    digests = {"settings": cycle.settings, **_data(context), "mix": digest_of(contents)}
    lineage = Lineage(cycle=cycle.number, parent=cycle.incumbent, digests=digests)
    with trained_outside(context, mix, lineage) as (ran, release):
        outputs = {LOG: ran.log.encode(), MIX: contents}
        if release is None:
            summary = (
                f"The trainer {ran.failure} Its log is attached as {LOG}, and is in "
                f"{log_file(project)}. Production is as it was.{notes}"
            )
            return Result("failed", summary, outputs=outputs, ends="rejected")
        entry = keep(project, release)

    used = dict.fromkeys(one.episode for one in mix.contents.parts if one.world == "real")
    entry = entry.but(sources=project.objects.put(sources_of(context.held, list(used))))
    real, simulated = mix.contents.frames("real"), mix.contents.frames("simulated")
    video = f", with video from {' and '.join(mix.contents.cameras)}" * bool(mix.contents.cameras)
    return Result(
        "done",
        f"The outside trainer made {entry.version} from {real:,} real and {simulated:,} simulated "
        f"frames, repeats included{video}.{notes}",
        metrics={
            "real_frames": real,
            "simulated_frames": simulated,
            "realised_real_fraction": real / (real + simulated),
            "trainer_seconds": ran.seconds,
            "checkpoint_bytes": sum(file.size for file in release.listed()),
        },
        outputs=outputs,
        files=release.files(with_checkpoint=False),
        release=entry,
        cycle={"candidate": entry.version},
    )


def _data(context: Context) -> dict[str, str]:
    stored = {"catalogue": context.record.data.catalogue, "labels": context.record.data.labels}
    return {name: digest for name, digest in stored.items() if digest}
