"""Settings for the world model. They live here so that reading them does not import torch."""

from pydantic import Field

from robot_flywheel.schema import Frozen


class WorldModelSettings(Frozen):
    imagine: bool = Field(False, description="Fine-tune on imagined rollouts around corrections.")
    surprise: bool = Field(
        False, description="Use the model's prediction error as a signal in triage."
    )
    steps: int = Field(600, ge=1, le=10_000_000, description="Gradient steps.")
    rollouts: int = Field(1000, ge=1, le=100_000, description="Imagined rollouts per cycle.")
    rollout_steps: int = Field(4, ge=1, le=50, description="The most frames in each rollout.")
    push: float = Field(
        0.5,
        gt=0,
        le=10,
        description="Noise on the rollouts' actions, as a share of the operators' spread.",
    )
    imagined_weight: float = Field(
        0.5, gt=0, le=100, description="The rollouts' total weight. The corrections have weight 1."
    )
