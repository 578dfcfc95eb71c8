"""Training with the user's own program: the mix goes out, and a checkpoint comes back."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from robot_flywheel import progress
from robot_flywheel.episodes.episode import Episode, Floats
from robot_flywheel.errors import InputError
from robot_flywheel.project.cameras import Filming
from robot_flywheel.project.checkpoints import release_from
from robot_flywheel.project.mix import Contents, Mix, Part
from robot_flywheel.project.segments import Segment, copies, layers
from robot_flywheel.project.teaching import weighed
from robot_flywheel.project.trainer import Ran, log_file, run_trainer
from robot_flywheel.robot.release import Lineage, Release
from robot_flywheel.tasks.context import Context
from robot_flywheel.tasks.inputs import lost_in_training
from robot_flywheel.tasks.recipe import Given, simulated_episodes


class Attempt(NamedTuple):
    ran: Ran
    release: Release | None
    """Not stored yet. None if the trainer failed."""


def filming_of(context: Context, given: Given) -> Filming:
    """Of the real episodes that have any weight."""
    return Filming.of(context.project.store, list(_weights(context, given)))


def _weights(context: Context, given: Given, less: Sequence[str] = ()) -> dict[Episode, Floats]:
    view = given.catalogue.view("training")
    taught = weighed(
        replace(view, table=view.table.drop(list(less))), given.labels, context.settings
    )
    return {episode: frames for episode, frames in taught if frames.any()}


def mix_of(context: Context, given: Given, filming: Filming | None = None) -> Mix:
    """The frames and weights of the built-in trainer, less episodes that lack a camera."""
    settings, outside = context.settings, context.project.settings.outside
    tuning, filming = settings.finetune, filming or filming_of(context, given)
    cameras = filming.cameras if outside.cameras is None else outside.cameras
    notes, lacking = [], filming.lacking(cameras)
    if lacking:
        notes.append(f"{filming.gap(cameras, given.catalogue.table)}, so they are left out.")
    if outside.cameras is None and (absent := sorted(filming.filmed.keys() - cameras)):
        notes.append(f"No real episode has its video from {' and '.join(absent)}.")
    weights = _weights(context, given, less=lacking)
    # A published method is its weights, and a lengthened segment would change them.
    shortest = round(outside.shortest_segment_s * settings.channels.fps)
    shortest *= tuning.weighting == "labels"
    real = [segment for one in weights for segment in layers(one, weights[one], shortest)]

    simulated: list[Segment] = []
    if cameras and context.cell:
        notes.append("Simulated episodes have no video, so they are left out.")
    elif tuning.real_fraction < 1:
        made = simulated_episodes(settings, context.cycle.number, context.cell, given)
        simulated = [Segment(one, 0, len(one), 1) for one in made]
    counts = copies(real, simulated, tuning.real_fraction, outside.max_frames, context.seed("mix"))
    parts, segments = [], []
    for world, side, numbers in zip(("real", "simulated"), (real, simulated), counts, strict=True):
        for one, number in zip(side, numbers.tolist(), strict=True):
            if number:
                span = {"start": one.start, "stop": one.stop, "copies": number}
                parts.append(Part(episode=one.episode.id, world=world, **span))
                segments.append(one)
    return Mix(Contents(cameras=cameras, parts=parts), segments, notes, len(weights))


@contextmanager
def trained_outside(context: Context, mix: Mix, lineage: Lineage) -> Iterator[Attempt]:
    """The checkpoint lies on local disk until the block ends.

    What a failed trainer was given stays until the next one runs, to try its command by hand.
    """
    project, scratch = context.project, context.project.scratch / "training"
    shutil.rmtree(scratch, ignore_errors=True)
    _forget_checkpoints(context)
    scratch.mkdir(parents=True, exist_ok=True)
    work = Path(tempfile.mkdtemp(prefix=f"{context.name}-", dir=scratch))
    dataset, incumbent, output = (work / name for name in ("dataset", "incumbent", "output"))
    with progress.busy("Writing the dataset"):
        mix.write(dataset, project.store, context.settings)
    incumbent.mkdir()
    output.mkdir()
    if lineage.parent:  # a copy, which the trainer may spoil
        incumbent = context.held.release(lineage.parent).unpack(incumbent)

    progress.say("training", f"The trainer is running. Its log is {log_file(project)}.")
    places = {"dataset": dataset, "incumbent": incumbent, "output": output}
    ran = run_trainer(project, context.record, seed=context.seed("trainer") % 2**31, **places)
    attempt = Attempt(ran, None) if ran.failure else _collected(context, ran, output, lineage)
    yield attempt
    if attempt.release:
        shutil.rmtree(work, ignore_errors=True)


def _forget_checkpoints(context: Context) -> None:
    """The adapter's copies of those that are no longer judged or run."""
    if adapter := context.project.settings.outside.adapter_in(context.project.folder):
        versions = filter(None, (context.cycle.incumbent, context.cycle.candidate))
        in_use = [context.record.release(version).digest for version in versions]
        for folder in adapter.checkpoints.glob("*"):
            if not any(digest.startswith(folder.name) for digest in in_use):
                shutil.rmtree(folder, ignore_errors=True)


def _collected(context: Context, ran: Ran, output: Path, lineage: Lineage) -> Attempt:
    try:
        release = release_from(output, context.project, context.record, context.settings, lineage)
    except InputError as error:
        return Attempt(ran._replace(failure=f"left no checkpoint that can be used. {error}"), None)
    if lineage.parent and context.record.release(lineage.parent).digest == release.manifest.digest:
        return Attempt(ran._replace(failure=f"gave {lineage.parent} back unchanged."), None)
    if lost := lost_in_training(context, release):
        return Attempt(ran._replace(failure=lost), None)
    return Attempt(ran, release)
