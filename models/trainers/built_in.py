"""The built-in policy's trainer, in this process."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from robot_flywheel.episodes.sight import filmed_blocks
from robot_flywheel.errors import Unsupported
from robot_flywheel.models.policy.batches import BatchMix
from robot_flywheel.models.policy.dataset import FrameDataset, dataset_of
from robot_flywheel.models.policy.export import from_checkpoint
from robot_flywheel.models.policy.results import as_trained
from robot_flywheel.models.policy.side_by_side import Job, side_by_side
from robot_flywheel.models.policy.train import TrainingRun, train, untrained
from robot_flywheel.models.trainer import Trained, Trainer, TrainingFailed
from robot_flywheel.robot.release import Release
from robot_flywheel.simulators.cluster import has_cluster, on_workers
from robot_flywheel.training_set.build import TrainingSet
from robot_flywheel.training_set.sample_weights import training_episodes
from robot_flywheel.training_set.samples import Samples
from robot_flywheel.training_set.shortfall import DataMissing, NothingToTrainOn


class BuiltInTrainer(Trainer):
    makes = "onnx"

    def select(self, training_set: TrainingSet, start: Release | None) -> TrainingSet:
        if start and start.manifest.kind != self.makes:
            version = start.manifest.version
            raise Unsupported(
                f"{version} is an external checkpoint. To train it, set outside.trainer."
            )
        self._require_video(training_set)
        return training_set

    def check_repeatable(self) -> None:
        """It takes seconds."""

    def train(self, training_set: TrainingSet, start: Release | None, work: Path) -> Trained:
        return next(self.train_each([(training_set, work)], start))

    def train_each(
        self, jobs: Sequence[tuple[TrainingSet, Path]], start: Release | None
    ) -> Iterator[Trained]:
        for result in self._train([training_set for training_set, _ in jobs], start):
            if isinstance(result, TrainingFailed):
                raise result
            yield result

    def sweep(
        self, training_set: TrainingSet, start: Release | None, real_fractions: Sequence[float]
    ) -> list[Trained | TrainingFailed]:
        arms = [replace(training_set, real_fraction=one) for one in real_fractions]
        return self._train(arms, start)

    def _train(
        self, training_sets: Sequence[TrainingSet], start: Release | None
    ) -> list[Trained | TrainingFailed]:
        frames = cache(self._frames)  # the sets share most of their parts
        jobs = [self._job(one, start, frames) for one in training_sets]
        if has_cluster() and len(jobs) > 1:
            runs = list(on_workers(partial(_run_job, jobs), range(len(jobs))))
        else:
            runs = side_by_side(jobs, self.settings.finetune.steps)
        return [
            TrainingFailed(
                "Training gave weights that are not numbers. Lower finetune.learning_rate."
            )
            if one is None
            else replace(one, figures={**one.figures, **training_set.figures})
            for one, training_set in zip(map(as_trained, runs), training_sets, strict=True)
        ]

    def _job(
        self,
        training_set: TrainingSet,
        start: Release | None,
        frames: Callable[[Samples], FrameDataset | None],
    ) -> Job:
        real, simulated, calibrated = map(frames, training_set.parts().values())
        if (first := real or simulated or calibrated) is None:
            raise NothingToTrainOn
        seed, channels = self.seed("finetune"), self.settings.channels
        if start:
            state = self.project.objects.get(self.record.release(start.manifest.version).checkpoint)
            network = from_checkpoint(state, channels)
        else:
            network = untrained(channels, first, seed)
        fraction = training_set.real_fraction
        share = training_set.calibrated_share * (1 - fraction if real else 1)
        mix = BatchMix(simulated, real, fraction, calibrated, share)
        validation = frames(training_set.validation)
        return partial(train, network, mix, self.settings.finetune, seed, validation)

    def _frames(self, samples: Samples) -> FrameDataset | None:
        return dataset_of(samples, self.settings.channels, self.settings.pretrain.context)

    def _require_video(self, training_set: TrainingSet) -> None:
        """Or the pretrained encoder's channel would always be blank in training."""
        cameras, (catalogue, labels, *_) = self.settings.channels.sighted, training_set.data
        view = catalogue.view("training")
        if not (cameras and (chosen := training_episodes(view, labels, self.settings))):
            return

        def has_video(episodes: Iterable[str], camera: str) -> bool:
            return any(camera in filmed_blocks(one, cameras) for one in view.stream(episodes))

        for camera in cameras:
            if not has_video(chosen, camera) and has_video(view.table.index, camera):
                raise DataMissing(
                    f"None of the {len(chosen):,} episodes to train on has video from {camera}, "
                    "which other episodes have. Deliver their video, or widen finetune.data."
                )


def _run_job(jobs: Sequence[Job], number: int) -> TrainingRun:
    """On a worker, which is sent the jobs together, and so their shared frames only once."""
    return jobs[number](None)
