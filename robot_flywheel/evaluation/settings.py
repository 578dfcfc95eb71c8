"""What a candidate must show before it may run the line."""

from typing import Annotated, Self

from pydantic import Field, StringConstraints, model_validator

from robot_flywheel.evaluation.levels import LevelSettings
from robot_flywheel.evaluation.offline_settings import (
    ControlSettings,
    HoldoutSettings,
    ShadowSettings,
    StressSettings,
)
from robot_flywheel.schema import Frozen

Setup = Annotated[str, StringConstraints(pattern=r"\S", max_length=200)]
"""What an operator is told to put in a scene."""
_TASK_MARGIN, _FUTILITY, _MIN_GAIN = 0.3, 0.01, 0.005


class IncidentLimit(Frozen):
    tolerance: float = Field(
        0,
        ge=0,
        lt=1,
        description="The candidate is vetoed if its incident rate is shown to rise by more than "
        "this.",
    )
    margin: float = Field(
        0.1,
        gt=0,
        lt=1,
        description="Trials stop early only if the rate is shown to rise by less than this. A "
        "first release is vetoed if its rate is shown to be above it.",
    )

    @model_validator(mode="after")
    def _leaves_room(self) -> Self:
        if self.margin <= self.tolerance:
            raise ValueError("the margin must be above the tolerance. Raise it")
        return self


class SafetySettings(Frozen):
    veto_alpha: float = Field(
        0.1,
        gt=0,
        lt=0.5,
        description="The highest probability that any guard vetoes a candidate that is as safe "
        "as the incumbent.",
    )
    collision: IncidentLimit | None = Field(IncidentLimit(), description="Null: no guard.")
    near_miss: IncidentLimit | None = Field(
        IncidentLimit(tolerance=0.02, margin=0.2), description="Null: no guard."
    )
    damage: IncidentLimit | None = Field(IncidentLimit(), description="Null: no guard.")
    slice_margin: float = Field(
        0.15,
        gt=0,
        lt=1,
        description="A protected slice is clear once its success is shown to fall by less than "
        "this.",
    )
    task_margin: float = Field(
        _TASK_MARGIN,
        gt=0,
        lt=1,
        description="With several tasks, trials stop early only if success in each is shown to "
        "fall by less than this. A task that is seen to fall by this much holds a promotion.",
        exclude_if=lambda margin: margin == _TASK_MARGIN,
    )


class RegressionSettings(Frozen):
    protected: tuple[Setup, ...] = Field(
        (),
        max_length=12,
        description="What an operator must set up for every candidate, such as `dented` or "
        "`product=jar`.",
    )
    protect_vetoed: bool = Field(
        True,
        description="Whether a slice that vetoed a candidate is protected too, until production "
        "changes. Turn it off if operators cannot set up your conditions.",
        exclude_if=bool,
    )
    slice_scenes: int = Field(
        100, ge=1, le=1000, description="The most scenes for each protected slice."
    )
    added_a_cycle: int = Field(
        10, ge=0, le=1000, description="Past failures added to the suite in each cycle."
    )
    max_failures: int = Field(
        40,
        ge=0,
        le=1000,
        description="The most past failures in the suite. The oldest are dropped.",
    )


class EvaluationSettings(Frozen):
    sim_episodes: int = Field(500, ge=1, le=1_000_000, description="Scenes scored in simulation.")
    min_sim_success: float = Field(
        0.9,
        ge=0,
        le=1,
        description="The least success in simulation. It binds a candidate if the incumbent "
        "reaches it or, with no incumbent, if the simulator has an expert.",
    )
    stress: StressSettings = Field(StressSettings(), description="Hard scenes, changed physics.")
    holdout: HoldoutSettings = Field(
        HoldoutSettings(), description="Error on held-out real episodes."
    )
    control: ControlSettings = Field(ControlSettings(), description="Training without new data.")
    shadow: ShadowSettings = Field(ShadowSettings(), description="Replay on recent production.")
    regression: RegressionSettings = Field(
        RegressionSettings(), description="Fixed scenes at the site."
    )
    alpha: float = Field(
        0.05,
        gt=0,
        lt=0.5,
        description="The highest probability of promoting a candidate that is no better than the "
        "incumbent.",
    )
    safety: SafetySettings = Field(SafetySettings(), description="What can veto a candidate.")
    levels: LevelSettings = Field(LevelSettings(), description="What each level requires.")
    max_trial_pairs: int = Field(200, ge=1, le=10_000, description="Scenes in a trial plan.")
    scenes: tuple[Setup, ...] = Field(
        (),
        max_length=1000,
        description="Your descriptions of starting conditions, spread evenly over each trial "
        "plan. Repeat one to use it more often. Empty: scenes are as in production.",
    )
    max_canary_pairs: int = Field(
        5000, ge=0, le=1_000_000, description="Pairs of production episodes. 0: no canary."
    )
    futility: float = Field(
        _FUTILITY,
        ge=0,
        lt=0.5,
        description="Trials and the canary end early once their chance of showing the candidate "
        "better is under this. 0: they run on, and trials never hand over to the canary early.",
        exclude_if=lambda chance: chance == _FUTILITY,
    )
    min_gain: float = Field(
        _MIN_GAIN,
        ge=0,
        lt=1,
        description="The least gain in success that is worth testing for. Trials and the canary "
        "end early once its chance is under `futility`.",
        exclude_if=lambda gain: gain == _MIN_GAIN,
    )
    require_approval: bool = Field(
        False, description="Whether a proven candidate waits for `flywheel approve`."
    )
    ask_if_inconclusive: bool = Field(
        True, description="Whether an undecided cycle waits for `extend`, `close` or `override`."
    )
    canary_share: float = Field(
        0.2, gt=0, le=0.5, description="The share of production that a canary takes."
    )
