"""The trainer seam: a weighted training set and a starting release in, a checkpoint out.

To add a kind, put one subclass of `Trainer` in a new file in `trainers/`. It needs `train`.
Releases, lineage, the checks, the control and the gate follow from what that returns.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Literal, NamedTuple

from robot_flywheel.config.settings import Settings
from robot_flywheel.errors import FlywheelError, Unsupported
from robot_flywheel.plugins import TRAINERS, load_kind
from robot_flywheel.robot.release import Release
from robot_flywheel.sim.scenes import seed_of
from robot_flywheel.state.project import Project
from robot_flywheel.state.record import Record
from robot_flywheel.training_set.build import TrainingSet


class OnnxCheckpoint(NamedTuple):
    graph: bytes
    """Robots run it themselves. `robot/runtime.py` names its inputs and outputs."""
    state: bytes
    """Whatever the next training needs to start from it."""


@dataclass(frozen=True)
class Trained:
    checkpoint: OnnxCheckpoint | Path
    """A folder may hold any files, and is run through `outside.adapter`."""
    figures: Mapping[str, float | None] = field(default_factory=dict)
    outputs: Mapping[str, bytes] = field(default_factory=dict)
    """Logs and charts to keep with the stage, by file name."""
    digests: Mapping[str, str] = field(default_factory=dict)
    """For the release's lineage, beside those of the training set."""
    episodes: Sequence[str] | None = None
    """The real episodes that it was trained on, if that is not all of the training set's."""


class TrainingFailed(FlywheelError):
    def __init__(self, message: str, outputs: Mapping[str, bytes] | None = None) -> None:
        super().__init__(message)
        self.outputs = outputs or {}


class Trainer(ABC):
    makes: ClassVar[Literal["onnx", "outside"]] = "outside"
    """The kind of release: `onnx` from an `OnnxCheckpoint`, and `outside` from a folder."""

    def __init__(self, project: Project, record: Record, settings: Settings, cycle: int) -> None:
        self.project, self.record, self.settings, self.cycle = project, record, settings, cycle

    @abstractmethod
    def train(self, training_set: TrainingSet, start: Release | None, work: Path) -> Trained:
        """`work` is an empty folder. Raises `TrainingFailed`."""

    def train_each(
        self, jobs: Sequence[tuple[TrainingSet, Path]], start: Release | None
    ) -> Iterator[Trained]:
        """As `train`, for each set and its folder. A trainer may run them side by side."""
        return (self.train(training_set, start, work) for training_set, work in jobs)

    def select(self, training_set: TrainingSet, start: Release | None) -> TrainingSet:
        """The part that it can use. Raises `DataMissing` or `Unsupported` if it must not train."""
        return training_set

    def check_repeatable(self) -> None:
        """Raises `Unsupported` if training a second time, to compare, would cost too much."""
        if not self.project.settings.outside.control:
            raise Unsupported("That would run the trainer again, and outside.control is off.")
        if self.makes == "outside" and not self.project.settings.outside.adapter:
            raise Unsupported("Checkpoints cannot be compared, since no adapter is set.")

    def sweep(
        self, training_set: TrainingSet, start: Release | None, real_fractions: Sequence[float]
    ) -> list[Trained | TrainingFailed]:
        """For an experiment: an `OnnxCheckpoint` for each fraction, from one seed."""
        raise Unsupported(
            "An experiment compares settings of the built-in trainer, and this project has an "
            "external one. Compare that trainer's settings with its own tools."
        )

    def seed(self, use: str) -> int:
        return seed_of(self.settings.seed, self.cycle, use)


def open_trainer(project: Project, record: Record, settings: Settings, cycle: int) -> Trainer:
    usual = "command" if project.settings.outside.trainer else "built_in"
    kind = load_kind(TRAINERS, settings.finetune.trainer or usual, Trainer)
    return kind(project, record, settings, cycle)
