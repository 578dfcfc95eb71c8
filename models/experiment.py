"""An experiment: fine-tuning under several settings, scored on validation data."""

from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial

import numpy as np

from robot_flywheel.catalogue.production import rate_figures
from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.config.training import DataChoice
from robot_flywheel.errors import Refused
from robot_flywheel.evaluation.holdout import Holdout, spread_of
from robot_flywheel.models.calibrated import Choice, choose
from robot_flywheel.models.trainer import OnnxCheckpoint, Trained, TrainingFailed, open_trainer
from robot_flywheel.operations.consistency import check_settings
from robot_flywheel.robot.runtime import OnnxPolicy
from robot_flywheel.simulators.scoring import score_in_simulation
from robot_flywheel.simulators.simulator import simulator_in
from robot_flywheel.state.project import Project
from robot_flywheel.training_set.build import TrainingSet, build_training_set
from robot_flywheel.training_set.data import TrainingData
from robot_flywheel.training_set.sample_weights import human_frames
from robot_flywheel.training_set.shortfall import NothingToTrainOn, mistake_in


class Experiment:
    """What the next finetune stage would be given, less the holdout and any way to write."""

    def __init__(self, project: Project, steps: int | None, choice: DataChoice | None) -> None:
        record = project.record()
        if cycle := record.open_cycle:
            self.cycle, settings = cycle.number, project.settings_of(cycle)
        else:
            check_settings(project, record)
            self.cycle, settings = len(record.cycles) + 1, project.settings
        tuning = settings.finetune
        tuning = tuning.but(steps=steps or tuning.steps, data=choice or tuning.data)
        self.settings, self.project_id = settings.but(finetune=tuning), record.id
        self._trainer = open_trainer(project, record, self.settings, self.cycle)
        self._simulator, stored = (
            simulator_in(settings, project.folder, project.settings),
            ProjectData(project, record),
        )
        production = record.deployment.production
        self.incumbent = stored.release(production) if production else None
        if cause := mistake_in(tuning.data, stored.catalogue.table, self.cycle):
            raise Refused(cause)

        data = TrainingData.of(stored, self._simulator)
        built = build_training_set(self.settings, self.cycle, data, self._simulator, self.incumbent)
        self.training_set = self._trainer.select(built, self.incumbent)
        if not self.training_set.real:  # every real fraction would train alike
            advice = " Deliver some and run `advance`, or widen the choice of data."
            raise Refused(str(NothingToTrainOn(advice)))
        # The choice of data does not narrow these, so that two choices are scored alike.
        self.validation = human_frames(
            data.catalogue.view("validation"), data.labels, settings.channels.fps
        )
        self.notes = [] if self.validation else [_NO_VALIDATION]
        if not (self.validation or self._simulator):
            raise Refused(
                f"{_NO_VALIDATION} Deliver more, or raise collect.splits.validation first."
            )

    def train(self, real_fractions: Sequence[float]) -> dict[float, Trained | TrainingFailed]:
        """The arms share their frames, starting weights and seed."""
        choice = self._choice()
        self.training_set = choice.training_set
        self.notes += [choice.reason] if choice.reason else []
        if not self.training_set.simulated:
            real_fractions = [1.0]
            self.notes.append("With no simulated expert every frame is real, so there is one arm.")
        arms = self._trainer.sweep(self.training_set, self.incumbent, real_fractions)
        return dict(zip(real_fractions, arms, strict=True))

    def score(self, graph: bytes) -> dict[str, float]:
        figures = {}
        if frames := self.validation:
            scale = spread_of(np.concatenate([one.action for one in frames]))
            errors = Holdout(list(frames), list(frames.values()), scale).error_of(OnnxPolicy(graph))
            figures["validation_error"] = float(errors.mean())
        if self._simulator:
            # Not the gate's scenes: choosing by those would flatter the candidate there.
            policy = partial(OnnxPolicy, graph)
            score = score_in_simulation(self._simulator, policy, self.settings, "validation")
            figures |= rate_figures("sim_success", score.success)
        return figures

    def _choice(self) -> Choice[bytes]:
        def train(training_set: TrainingSet) -> bytes:
            (one,) = self._trainer.sweep(training_set, self.incumbent, [training_set.real_fraction])
            if isinstance(one, TrainingFailed):
                raise one
            return graph_of(one)

        return choose(
            self._trainer,
            self.training_set,
            lambda training_sets: [train(one) for one in training_sets],
            lambda graph: nullcontext(OnnxPolicy(graph)),
        )


_NO_VALIDATION = "The validation split has no demonstration or correction to compare with."


def graph_of(trained: Trained) -> bytes:
    assert isinstance(trained.checkpoint, OnnxCheckpoint)
    return trained.checkpoint.graph
