"""Training a cycle's candidate, and storing it with its lineage."""

from functools import partial
from typing import NamedTuple

from robot_flywheel.catalogue.lineage import sources_of
from robot_flywheel.catalogue.project_data import ENCODER_CHECKPOINT
from robot_flywheel.models.calibrated import choose
from robot_flywheel.models.release import Candidate, store_release, train_releases, workspace
from robot_flywheel.models.trainer import open_trainer
from robot_flywheel.robot.release import ENCODER
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.policies import flagged
from robot_flywheel.state.frozen_encoder import frozen_encoder
from robot_flywheel.state.record import ReleaseEntry
from robot_flywheel.training_set.build import build_training_set
from robot_flywheel.training_set.correction_weights import share_of_corrections
from robot_flywheel.training_set.data import TrainingData
from robot_flywheel.training_set.sample_weights import training_episodes
from robot_flywheel.training_set.shortfall import require_real_data


class StoredCandidate(NamedTuple):
    candidate: Candidate
    entry: ReleaseEntry
    metrics: dict[str, float | None]
    on_calibration: str
    """Why the calibrated simulator did or did not train it."""


def make_candidate(context: Context) -> StoredCandidate:
    """Raises `NothingToTrainOn`, `DataMissing`, `Unsupported` or `TrainingFailed`."""
    project, settings, data, cycle = context.project, context.settings, context.data, context.cycle
    trainer = open_trainer(project, context.record, settings, cycle.number)
    start = data.release(cycle.incumbent) if cycle.incumbent else None
    given = TrainingData.of(data, context.simulator)
    training_set = build_training_set(
        settings, cycle.number, given, context.simulator, start, context.carried
    )
    require_real_data(training_set, settings, data.catalogue.table, cycle.number)
    training_set = trainer.select(training_set, start)
    encoder = frozen_encoder(project, context.record)
    encoder = project.objects.get(data.encoder[ENCODER]) if data.encoder else encoder

    with workspace(context) as folder:
        train = partial(
            train_releases, context, trainer, start=start, encoder=encoder, folder=folder
        )
        choice = choose(trainer, training_set, train, lambda one: flagged(one.release, real=True))
        candidate = choice.made or train([choice.training_set])[0]
        release, trained, training_set = candidate
        entry = store_release(context, release, trained)
    entry = entry.but(
        sources=project.objects.put(sources_of(data, _episodes_behind(context, candidate))),
        encoder_checkpoint=data.encoder.get(ENCODER_CHECKPOINT) if release.encoder else None,
    )

    for_latency = training_set.calibrated and training_set.latency_matters()
    metrics = {
        **{name: part.frames for name, part in training_set.parts().items()},
        **{f"{why}_frames": n for why, n in training_set.real.frames_by_reason().items()},
        "correction_share": share_of_corrections(training_set.real),
        "calibrated_simulator_for_latency": 1 if for_latency else None,
        **trained.figures,
        **choice.figures,
        "checkpoint_bytes": sum(file.size for file in release.listed()) or None,
    }
    return StoredCandidate(candidate, entry, metrics, choice.reason)


def _episodes_behind(context: Context, candidate: Candidate) -> list[str]:
    """Validation episodes choose its weights, and a trained encoder learns from every mark."""
    if candidate.trained.episodes is not None:
        return list(candidate.trained.episodes)
    catalogue, labels, *_ = candidate.training_set.data
    used = training_episodes(catalogue, labels, context.settings)
    used += [one.episode.id for one in candidate.training_set.recorded]
    real = (*candidate.training_set.real, *candidate.training_set.validation)
    used += [one.episode.id for one in real if one.reason in ("improved", "successful")]
    marked = [name for name, label in labels.items() if label.keypoints and context.data.encoder]
    return list(dict.fromkeys([*used, *catalogue.table.index.intersection(marked)]))
