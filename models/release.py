"""From any trainer's checkpoint to a release."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from robot_flywheel.errors import InputError
from robot_flywheel.models.inputs import lost_inputs
from robot_flywheel.models.trainer import OnnxCheckpoint, Trained, Trainer, TrainingFailed
from robot_flywheel.robot.release import Lineage, Manifest, Release
from robot_flywheel.stage.context import Context
from robot_flywheel.state.record import ReleaseEntry
from robot_flywheel.state.releases import keep, release_from
from robot_flywheel.store.objects import digest_of
from robot_flywheel.training_set.build import TrainingSet


class Candidate(NamedTuple):
    """Not stored yet."""

    release: Release
    trained: Trained
    training_set: TrainingSet


@contextmanager
def workspace(context: Context) -> Iterator[Path]:
    """Checkpoint folders last until the block ends.

    What a failed trainer was given stays until the next one runs, to try its command by hand.
    """
    folder = context.project.scratch / "training"
    shutil.rmtree(folder, ignore_errors=True)
    _forget_checkpoints(context)
    folder.mkdir(parents=True, exist_ok=True)
    yield folder
    for work in folder.iterdir():
        shutil.rmtree(work, ignore_errors=True)


def train_release(
    context: Context,
    trainer: Trainer,
    training_set: TrainingSet,
    start: Release | None,
    encoder: bytes | None,
    folder: Path,
) -> Candidate:
    return train_releases(context, trainer, [training_set], start, encoder, folder)[0]


def train_releases(
    context: Context,
    trainer: Trainer,
    training_sets: Sequence[TrainingSet],
    start: Release | None,
    encoder: bytes | None,
    folder: Path,
) -> list[Candidate]:
    """One for each training set. `folder` is a `workspace`. Raises `TrainingFailed`."""
    data, prefix, candidates = context.record.data, f"{context.name}-", []
    stored = {"catalogue": data.catalogue, "labels": data.labels}
    jobs = [(one, Path(tempfile.mkdtemp(prefix=prefix, dir=folder))) for one in training_sets]
    for training_set, trained in zip(training_sets, trainer.train_each(jobs, start), strict=True):
        digests = {name: one for name, one in stored.items() if one} | training_set.digests()
        release = as_release(context, trained, start, digests, encoder)
        if (kind := release.manifest.kind) != trainer.makes:
            raise InputError(f'{type(trainer).__name__} must set `makes = "{kind}"`.')
        candidates.append(Candidate(release, trained, training_set))
    return candidates


def as_release(
    context: Context,
    trained: Trained,
    start: Release | None,
    digests: dict[str, str],
    encoder: bytes | None,
) -> Release:
    cycle, checkpoint = context.cycle, trained.checkpoint
    lineage = Lineage(
        cycle=cycle.number,
        parent=start and start.manifest.version,
        digests={"settings": cycle.settings, **digests, **trained.digests},
    )
    if isinstance(checkpoint, Path):
        return _from_folder(context, checkpoint, trained, start, lineage)
    manifest = Manifest(
        version=f"v{len(context.record.releases) + 1}",
        digest=digest_of(checkpoint.graph),
        encoder=digest_of(encoder) if encoder else None,
        job=context.settings.job,
        channels=context.settings.channels,
        lineage=lineage,
    )
    return Release(manifest, checkpoint.graph, encoder=encoder)


def store_release(context: Context, release: Release, trained: Trained) -> ReleaseEntry:
    """It is a release only once the record has the entry."""
    if not isinstance(trained.checkpoint, OnnxCheckpoint):
        return keep(context.project, release)
    put, manifest = context.project.objects.put, release.manifest
    if release.encoder:
        put(release.encoder)
    return ReleaseEntry(
        version=manifest.version,
        cycle=manifest.lineage.cycle,
        digest=put(release.weights),
        manifest=put(manifest.model_dump_json().encode()),
        checkpoint=put(trained.checkpoint.state),
    )


def _from_folder(
    context: Context, folder: Path, trained: Trained, start: Release | None, lineage: Lineage
) -> Release:
    project = context.project
    try:
        release = release_from(folder, project, context.record, context.settings, lineage)
    except InputError as error:
        failure = f"The trainer left no checkpoint that can be used. {error}"
        raise TrainingFailed(failure, trained.outputs) from None
    if start and start.manifest.digest == release.manifest.digest:
        raise TrainingFailed(f"The trainer gave {lineage.parent} back unchanged.", trained.outputs)
    if start and (lost := lost_inputs(release, start, project.settings.outside.cameras)):
        raise TrainingFailed(
            f"The trainer made a policy that does not take {' and '.join(lost)}, as "
            f"{lineage.parent} does. Mend outside.trainer or, if that is meant, put the checkpoint "
            "in with `flywheel register`.",
            trained.outputs,
        )
    return release


def _forget_checkpoints(context: Context) -> None:
    """The adapter's copies of those that are no longer judged or run."""
    if adapter := context.project.settings.outside.adapter_in(context.project.folder):
        versions = filter(None, (context.cycle.incumbent, context.cycle.candidate))
        in_use = [context.record.release(version).digest for version in versions]
        for folder in adapter.checkpoints.glob("*"):
            if not any(digest.startswith(folder.name) for digest in in_use):
                shutil.rmtree(folder, ignore_errors=True)
