"""Settings for learning. They live here so that reading them does not import torch."""

import math
from operator import not_
from typing import Literal

from pydantic import Field

from robot_flywheel.schema import Frozen

_CORRECTION_SHARE = 0.3


class DataChoice(Frozen):
    """Which real episodes to train on. Holdouts and trials never are, whatever is chosen."""

    purposes: tuple[Literal["production", "demonstration", "correction"], ...] = Field(
        ("production", "demonstration", "correction"), description="Episodes of these purposes."
    )
    robots: tuple[str, ...] = Field((), description="Only from these robots. Empty: from all.")
    since_cycle: int = Field(1, ge=1, description="Only what came for this cycle or a later one.")


class Training(Frozen):
    steps: int = Field(ge=1, le=10_000_000, description="Gradient steps.")
    batch_size: int = Field(
        128, ge=2, le=65_536, description="Frames per step, for each ensemble member."
    )
    learning_rate: float = Field(3e-3, gt=0, description="The peak of a one-cycle schedule.")
    balance: float = Field(
        0.5,
        ge=0,
        le=1,
        description="0 samples each class of frame as often as it occurs, and 1 samples all "
        "equally.",
    )


class DemonstrationSettings(Frozen):
    min_episodes: int = Field(
        5, ge=1, description="How many demonstrations the first policy waits for."
    )
    attempts: float = Field(
        3,
        gt=0,
        le=100,
        description="Simulated scenes to replay them in, as a multiple of `pretrain.episodes`.",
    )
    wander: float = Field(
        1.0, ge=0, description="Noise on their paths, in units of the cell's `pose_tolerance`."
    )


class PretrainSettings(Training):
    steps: int = Field(3000, ge=1, le=10_000_000, description="Gradient steps.")
    episodes: int = Field(750, ge=1, le=1_000_000, description="Expert episodes to simulate.")
    wander: float = Field(
        0.4, ge=0, description="Noise on the expert's actions, as a share of their spread."
    )
    use_expert: bool = Field(
        True, description="If false, demonstrations are multiplied even if the cell has an expert."
    )
    context: bool = Field(
        False, description="Infer the cell's `context` values from history, and act on them."
    )
    demonstrations: DemonstrationSettings = Field(
        DemonstrationSettings(),
        description="Replaying demonstrations in new scenes, in place of an expert.",
    )

    @property
    def attempts(self) -> int:
        """The scenes that demonstrations are run in."""
        return math.ceil(self.episodes * self.demonstrations.attempts)


class FinetuneSettings(Training):
    steps: int = Field(2000, ge=1, le=10_000_000, description="Gradient steps.")
    trainer: str | None = Field(
        None,
        exclude_if=not_,
        description="A name in models/trainers. Null: command with outside.trainer, else built_in.",
    )
    real_fraction: float = Field(
        0.4, ge=0, le=1, description="The share of each training batch that is real frames."
    )
    data: DataChoice = Field(DataChoice(), description="Which real episodes to train on.")
    weighting: Literal["labels", "hg-dagger", "iwr", "sirius"] = Field(
        "labels",
        description="How real frames are weighed: labels, hg-dagger, iwr, sirius.",
    )
    autonomous_weight: float = Field(
        0.1,
        ge=0,
        description="The weight of a good autonomous frame. An operator's frame has weight 1.",
    )
    correction_share: float = Field(
        _CORRECTION_SHARE,
        ge=0,
        lt=1,
        exclude_if=lambda share: share == _CORRECTION_SHARE,
        description="Corrections are raised to this share of the weight that they and the "
        "demonstrations have together, by at most 20 times.",
    )
    multiply_corrections: bool | None = Field(
        None, description="Run corrections in new simulated scenes. Null: only with no expert."
    )
    correction_attempts: int = Field(
        500,
        ge=1,
        le=1_000_000,
        description="The total number of simulated scenes to replay corrections in.",
    )
