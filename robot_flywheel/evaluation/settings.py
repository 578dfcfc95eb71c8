"""What a candidate must show before it may run the line."""

from pydantic import Field

from robot_flywheel.evaluation.offline_settings import (
    ControlSettings,
    HoldoutSettings,
    ShadowSettings,
    StressSettings,
)
from robot_flywheel.schema import Frozen


class EvaluationSettings(Frozen):
    sim_episodes: int = Field(500, ge=1, le=1_000_000, description="Scenes scored in simulation.")
    min_sim_success: float = Field(
        0.9, ge=0, le=1, description="The least success in simulation that any release must have."
    )
    stress: StressSettings = Field(StressSettings(), description="Hard scenes, changed physics.")
    holdout: HoldoutSettings = Field(HoldoutSettings(), description="Real episodes never seen.")
    control: ControlSettings = Field(ControlSettings(), description="Training without new data.")
    shadow: ShadowSettings = Field(ShadowSettings(), description="Replay on recent production.")
    alpha: float = Field(
        0.05, gt=0, lt=0.5, description="The most often that an equal candidate may be promoted."
    )
    success_threshold: float = Field(
        0.7, gt=0, lt=1, description="The success rate that a first release must be shown to beat."
    )
    max_trial_pairs: int = Field(200, ge=1, le=10_000, description="Scenes in a trial plan.")
    max_canary_pairs: int = Field(
        5000, ge=0, le=1_000_000, description="Pairs of production episodes. 0: no canary."
    )
    require_approval: bool = Field(
        False, description="Whether a proven candidate waits for `flywheel approve`."
    )
    canary_share: float = Field(
        0.2, gt=0, le=0.5, description="The share of production that a canary takes."
    )
