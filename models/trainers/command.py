"""Any program as the trainer: it is given a LeRobot dataset, and leaves a checkpoint folder."""

from pathlib import Path

from robot_flywheel import progress
from robot_flywheel.errors import Unsupported
from robot_flywheel.models.inputs import inputs_of
from robot_flywheel.models.process import LOG, log_file, run_trainer
from robot_flywheel.models.trainer import Trained, Trainer, TrainingFailed
from robot_flywheel.robot.release import Release
from robot_flywheel.schema import parse_json
from robot_flywheel.store.objects import digest_of
from robot_flywheel.training_set.build import CALIBRATED, REAL, SIMULATED, TrainingSet
from robot_flywheel.training_set.cameras import with_video
from robot_flywheel.training_set.lerobot_export import MIX, Contents, mix_of
from robot_flywheel.training_set.shortfall import NothingToTrainOn


class CommandTrainer(Trainer):
    def select(self, training_set: TrainingSet, start: Release | None) -> TrainingSet:
        if not self.project.settings.outside.trainer:
            raise Unsupported("finetune.trainer is command, and outside.trainer is empty. Set it.")
        if training_set.real and training_set.real_fraction == 1:
            training_set = training_set.without_simulation()
        taken = dict.fromkeys(self._cameras_of(start), start.manifest.version) if start else {}
        return with_video(training_set, self.project, self.settings, self.cycle, taken)

    def train(self, training_set: TrainingSet, start: Release | None, work: Path) -> Trained:
        project = self.project
        mix = mix_of(training_set, self.settings, project.settings.outside, self.seed("mix"))
        if not mix.segments:
            raise NothingToTrainOn("".join(f" {note}" for note in training_set.notes))
        dataset, incumbent, output = (work / name for name in ("dataset", "incumbent", "output"))
        with progress.busy("Writing the dataset"):
            mix.write(dataset, project.store, self.settings)
        incumbent.mkdir()
        output.mkdir()
        if start:  # a copy, which the trainer may spoil
            incumbent = start.unpack(incumbent)

        progress.say("training", f"The trainer is running. Its log is {log_file(project)}.")
        places = {"dataset": dataset, "incumbent": incumbent, "output": output}
        seed, steps = self.seed("trainer") % 2**31, self.settings.finetune.steps
        ran = run_trainer(project, self.record, seed=seed, steps=steps, **places)
        contents = mix.contents.model_dump_json().encode()
        outputs = {LOG: ran.log.encode(), MIX: contents}
        if ran.failure:
            raise TrainingFailed(f"The trainer {ran.failure}", outputs)
        real, simulated = mix.contents.frames("real"), mix.contents.frames("simulated")
        fitted = {one.episode.id for one in training_set.calibrated}
        calibrated = sum(one.frames for one in mix.contents.parts if one.episode in fitted)
        written = {one.episode for one in mix.contents.parts}
        return Trained(
            output,
            figures={
                REAL: real,
                SIMULATED: simulated - calibrated,
                CALIBRATED: calibrated,
                "realised_real_fraction": real / (real + simulated),
                "trainer_seconds": ran.seconds,
            },
            outputs=outputs,
            digests={"mix": digest_of(contents)},
            episodes=[one for one in training_set.episodes() if one in written],
        )

    def _cameras_of(self, release: Release) -> tuple[str, ...]:
        """As its adapter says or, with none, as its dataset had them."""
        if inputs := inputs_of(release):
            return inputs.cameras
        version = release.manifest.version
        made_in = self.record.made_in(version)
        stage = made_in.stages.get("finetune") if made_in and made_in.candidate == version else None
        if not (stage and MIX in stage.outputs):
            return ()
        return parse_json(Contents, self.project.objects.get(stage.outputs[MIX]), MIX).cameras
