"""The built-in policy's trainer, in this process."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from robot_flywheel.config.training import Training
from robot_flywheel.errors import Unsupported
from robot_flywheel.models.policy.export import from_checkpoint
from robot_flywheel.models.policy.frames import Frames, frames_of
from robot_flywheel.models.policy.network import Network
from robot_flywheel.models.policy.results import as_trained
from robot_flywheel.models.policy.train import BatchMix, train, untrained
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
        (result,) = self.sweep(training_set, start, [training_set.real_fraction])
        if isinstance(result, TrainingFailed):
            raise result
        return result

    def sweep(
        self, training_set: TrainingSet, start: Release | None, real_fractions: Sequence[float]
    ) -> list[Trained | TrainingFailed]:
        real, simulated, calibrated = map(self._frames, training_set.parts().values())
        if (frames := real or simulated or calibrated) is None:
            raise NothingToTrainOn
        seed, channels = self.seed("finetune"), self.settings.channels
        if start:
            state = self.project.objects.get(self.record.release(start.manifest.version).checkpoint)
            network = from_checkpoint(state, channels)
        else:
            network = untrained(channels, frames, seed)
        # Until it is shared out for each fraction, the calibrated one is of the simulated frames.
        mix = BatchMix(simulated, real, 0, calibrated, training_set.calibrated_share)
        validation = self._frames(training_set.validation)
        run = partial(_train, network, mix, self.settings.finetune, seed, validation)
        spread = on_workers if has_cluster() and len(real_fractions) > 1 else map
        return [
            TrainingFailed(
                "Training gave weights that are not numbers. Lower finetune.learning_rate."
            )
            if one is None
            else replace(one, figures={**one.figures, **training_set.figures})
            for one in spread(run, real_fractions)
        ]

    def _frames(self, samples: Samples) -> Frames | None:
        weighted = ((one.episode, one.weights) for one in samples)
        return frames_of(weighted, self.settings.channels, self.settings.pretrain.context)

    def _require_video(self, training_set: TrainingSet) -> None:
        """Or the pretrained encoder's channel would always be blank in training."""
        camera, (catalogue, labels, _) = self.settings.channels.camera, training_set.data
        if not (camera and camera.frozen):
            return
        view = catalogue.view("training")
        chosen = training_episodes(view, labels, self.settings)
        if not chosen or any(one.is_sighted for one in view.stream(chosen)):
            return
        if any(one.is_sighted for one in view.stream(view.table.index)):
            raise DataMissing(
                f"None of the {len(chosen):,} episodes to train on has video from {camera.key}, "
                "which other episodes have. Deliver their video, or widen finetune.data."
            )


def _train(
    start: Network,
    mix: BatchMix,
    settings: Training,
    seed: int,
    validation: Frames | None,
    real_fraction: float,
) -> Trained | None:
    calibrated = mix.calibrated_fraction * (1 - real_fraction if mix.real else 1)
    mix = mix._replace(real_fraction=real_fraction, calibrated_fraction=calibrated)
    return as_trained(train(start, mix, settings, seed, validation))
