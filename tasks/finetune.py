"""Training the candidate, on simulated and real frames together."""

from functools import partial

from robot_flywheel.catalogue.lineage import sources_of
from robot_flywheel.catalogue.project_data import ENCODER_CHECKPOINT
from robot_flywheel.errors import Unsupported
from robot_flywheel.models.calibrated import choose
from robot_flywheel.models.process import LOG, log_file
from robot_flywheel.models.release import Candidate, store_release, train_releases, workspace
from robot_flywheel.models.trainer import TrainingFailed, open_trainer
from robot_flywheel.robot.release import ENCODER
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.policies import flagged
from robot_flywheel.stage.task import stage_task
from robot_flywheel.state.frozen_encoder import frozen_encoder
from robot_flywheel.state.transitions import Result
from robot_flywheel.training_set.build import CALIBRATED, REAL, SIMULATED, build_training_set
from robot_flywheel.training_set.data import TrainingData
from robot_flywheel.training_set.sample_weights import training_episodes
from robot_flywheel.training_set.shortfall import DataMissing, NothingToTrainOn, require_real_data


@stage_task
def train_candidate(context: Context) -> Result:
    try:
        return _train(context)
    except NothingToTrainOn as cause:
        return Result("skipped", str(cause), ends="no data")
    except Unsupported as cause:
        return Result("skipped", str(cause), ends="inconclusive")
    except DataMissing as cause:
        summary = f"No candidate was trained. {cause} The next cycle trains with the same labels."
        return Result("failed", summary, ends="no data")
    except TrainingFailed as failure:
        log = f" Its log is attached as {LOG}, and is in {log_file(context.project)}."
        summary = f"{failure}{log if LOG in failure.outputs else ''} Production is as it was."
        return Result("failed", summary, outputs=failure.outputs, ends="rejected")


def _train(context: Context) -> Result:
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

    frames = {name: part.frames for name, part in training_set.parts().items()}
    total = frames[SIMULATED] + frames[CALIBRATED]
    calibrated = f" ({frames[CALIBRATED]:,} calibrated)" if frames[CALIBRATED] else ""
    video = f", with video from {' and '.join(training_set.cameras)}" * bool(training_set.cameras)
    summary = (
        f"Trained {entry.version} on {frames[REAL]:,} real and {total:,} simulated "
        f"frames{calibrated}{video}."
    )
    size = sum(file.size for file in release.listed())
    return Result(
        "done",
        " ".join([summary, *training_set.notes, choice.reason]).strip(),
        metrics={
            **frames,
            **{f"{why}_frames": n for why, n in training_set.real.frames_by_reason().items()},
            **trained.figures,
            **choice.figures,
            "checkpoint_bytes": size or None,
        },
        outputs=trained.outputs,
        files=release.files(with_checkpoint=False),
        release=entry,
        cycle={"candidate": entry.version},
    )


def _episodes_behind(context: Context, candidate: Candidate) -> list[str]:
    """Validation episodes choose its weights, and a trained encoder learns from every mark."""
    if candidate.trained.episodes is not None:
        return list(candidate.trained.episodes)
    catalogue, labels, _ = candidate.training_set.data
    used = training_episodes(catalogue, labels, context.settings)
    marked = [name for name, label in labels.items() if label.keypoints and context.data.encoder]
    return list(dict.fromkeys([*used, *catalogue.table.index.intersection(marked)]))
