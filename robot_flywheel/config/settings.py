"""`flywheel.yaml`."""

from operator import not_
from typing import Self

from pydantic import Field, model_validator

from robot_flywheel.calibration.settings import CalibrationSettings
from robot_flywheel.config.external import ExternalSettings
from robot_flywheel.config.monitoring import MonitorSettings
from robot_flywheel.config.training import FinetuneSettings, PretrainSettings
from robot_flywheel.config.world_model import WorldModelSettings
from robot_flywheel.envs.source import COPIES, KIND
from robot_flywheel.episodes.channels import Channels
from robot_flywheel.episodes.episode import Purpose
from robot_flywheel.episodes.mapping import TableMapping
from robot_flywheel.errors import choices
from robot_flywheel.evaluation.settings import EvaluationSettings
from robot_flywheel.exploration.settings import ExplorationSettings
from robot_flywheel.labels.settings import QualitySettings
from robot_flywheel.labels.taxonomy import Taxonomy
from robot_flywheel.schema import Frozen
from robot_flywheel.triage.settings import TriageSettings
from robot_flywheel.vision.settings import VisionSettings

SETTINGS_FILE = "flywheel.yaml"


class SimulationSettings(Frozen):
    cell: str = Field(
        description="A built-in cell's name, your own .py file, or KIND:SOURCE for another kind."
    )
    ranges: dict[str, tuple[float, float]] = Field(
        {}, description="Low and high for what the cell randomises. Others keep their defaults."
    )
    expert: str | None = Field(
        None, exclude_if=not_, description="An environment's expert, as file.py:function."
    )
    python: str | None = Field(
        None, exclude_if=not_, description="An environment's interpreter. Null: the flywheel's."
    )
    fps: float | None = Field(
        None, gt=0, exclude_if=not_, description="An environment's rate. Null: its render_fps."
    )
    max_steps: int | None = Field(
        None,
        ge=1,
        le=1_000_000,
        exclude_if=not_,
        description="An environment's longest episode. Null: its own limit, or 1,000.",
    )
    copies: int = Field(
        COPIES,
        ge=1,
        le=125,
        exclude_if=lambda copies: copies == COPIES,
        description="Copies of an environment for each core. Results depend on it.",
    )

    @model_validator(mode="after")
    def _ranges_rise(self) -> Self:
        for name, (low, high) in self.ranges.items():
            if low > high:
                raise ValueError(f"the range of {name} runs from {low} down to {high}. Swap them")
        return self

    @property
    def programs(self) -> tuple[str, ...]:
        """The keys that are always read from flywheel.yaml: no command comes from the store."""
        return ("cell", "expert", "python") if self.cell.startswith(f"{KIND}:") else ()


class SplitSettings(Frozen):
    validation: float = Field(
        0.1, ge=0, lt=1, description="The share of real episodes in the validation split."
    )
    holdout: float = Field(
        0.1,
        ge=0,
        lt=1,
        description="The share of real episodes that are held out to evaluate a candidate.",
    )

    @model_validator(mode="after")
    def _leaves_some_to_train(self) -> Self:
        if self.validation + self.holdout >= 1:
            raise ValueError("validation and holdout leave nothing for training. Lower them")
        return self


class CollectSettings(Frozen):
    purpose: Purpose = Field(
        "production", description="The purpose of recordings that do not state one."
    )
    min_episodes: int = Field(1, ge=1, description="New episodes that a cycle waits for.")
    splits: SplitSettings = Field(
        SplitSettings(), description="Held-out shares. The rest is for training."
    )


class Deadlines(Frozen):
    recordings_days: float = Field(
        14, gt=0, le=3650, description="How long a cycle waits for recordings."
    )
    labels_days: float = Field(
        21, gt=0, le=3650, description="How long it waits for labels and corrections."
    )
    adjudication_days: float = Field(
        7, gt=0, le=3650, description="How long it waits for each follow-up batch."
    )
    trials_days: float = Field(
        14, gt=0, le=3650, description="How long it waits for the trial sheet."
    )
    canary_days: float = Field(35, gt=0, le=3650, description="The longest that a canary runs.")
    approval_days: float = Field(
        7, gt=0, le=3650, description="How long it waits for approval, if that is required."
    )


class Settings(Frozen):
    format_version: int = 1
    name: str = Field(
        pattern=r"^\w[\w. -]*$", max_length=80, description="Names the MLflow experiment and model."
    )
    store: str = Field(".", description="A folder, relative to this file, or s3://bucket/prefix.")
    seed: int = Field(0, ge=0, description="Fixes every random choice.")
    job: str = Field(description="What the robot does, in a sentence.")
    channels: Channels = Field(description="The robot's observations and actions.")
    simulation: SimulationSettings | None = Field(None, description="Null with no simulator.")
    taxonomy: Taxonomy = Field(Taxonomy(), description="The classes that annotators may choose.")
    pretrain: PretrainSettings = Field(PretrainSettings(), description="Training in simulation.")
    recordings: TableMapping = Field(TableMapping(), description="Reading tables and bags.")
    collect: CollectSettings = Field(CollectSettings(), description="Reading recordings.")
    triage: TriageSettings = Field(TriageSettings(), description="The budget of human time.")
    labels: QualitySettings = Field(QualitySettings(), description="Checks on annotators.")
    vision: VisionSettings = Field(VisionSettings(), description="A cell's camera and encoder.")
    calibration: CalibrationSettings = Field(
        CalibrationSettings(), description="Calibrating the simulator."
    )
    world_model: WorldModelSettings = Field(
        WorldModelSettings(), description="A learned dynamics model. Experimental."
    )
    finetune: FinetuneSettings = Field(FinetuneSettings(), description="Training on real data.")
    outside: ExternalSettings = Field(ExternalSettings(), description="An external trainer.")
    evaluation: EvaluationSettings = Field(
        EvaluationSettings(), description="The checks before a promotion."
    )
    exploration: ExplorationSettings = Field(
        ExplorationSettings(),
        exclude_if=lambda section: section == ExplorationSettings(),
        description="Perturbing a share of production, to learn from its outcomes.",
    )
    watch: MonitorSettings = Field(MonitorSettings(), description="The production monitor.")
    deadlines: Deadlines = Field(Deadlines(), description="After these a cycle stops waiting.")

    @model_validator(mode="after")
    def _explores_soundly(self) -> Self:
        names = self.channels.action.names
        for name in self.exploration.elements or ():
            if name not in names:
                raise ValueError(
                    f"exploration.elements names {name!r}, no action. {choices(name, names)}"
                )
        if self.collect.purpose == "exploration":
            raise ValueError("collect.purpose cannot be exploration. Set exploration.share instead")
        return self
