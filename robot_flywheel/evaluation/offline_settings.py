"""Settings of the checks that need nobody at the site."""

from typing import Literal, Self

from pydantic import Field, model_validator

from robot_flywheel.schema import Frozen


class StressSettings(Frozen):
    enabled: bool = Field(True, description="Whether the check runs.")
    share: float = Field(
        0.15, gt=0, le=10, description="Scenes in each suite, as a share of sim_episodes."
    )
    beyond: float = Field(
        0.1, ge=0, le=1, description="How far past its ends a range is pushed, in range widths."
    )
    time_step_factor: float = Field(
        0.5, ge=0.05, le=10, description="Multiplies the model's time step. 1: no such suite."
    )
    solver: Literal["cg", "newton", "pgs"] | None = Field(
        "cg", description="The solver suite's solver. Null: the model's own."
    )
    integrator: Literal["euler", "rk4", "implicit", "implicitfast", "discrete"] | None = Field(
        None, description="The solver suite's integrator. Null: the model's own."
    )
    margin: float = Field(
        0.08, ge=0, lt=1, description="A suite fails if success is shown to fall by more than this."
    )
    clean_margin: float = Field(
        0.03, ge=0, lt=1, description="The same for the simulation check's ordinary scenes."
    )
    alpha: float = Field(
        0.05, gt=0, lt=0.5, description="The significance level, shared by all the suites' tests."
    )


class HoldoutSettings(Frozen):
    enabled: bool = Field(True, description="Whether the check runs.")
    margin: float = Field(
        0.1,
        ge=0,
        description="A candidate fails if its error is shown to exceed the incumbent's by this "
        "share.",
    )
    slice_margin: float = Field(
        0.25, ge=0, description="The same within one slice, or for one element of the action."
    )
    min_shift: float = Field(
        0.1,
        gt=0,
        description="An element that has moved from the incumbent's by this share of its spread "
        "is tested for bias.",
    )
    min_slice_episodes: int = Field(
        4, ge=2, description="A smaller slice is reported and not tested."
    )
    alpha: float = Field(
        0.05,
        gt=0,
        lt=0.5,
        description="The significance level of each test: all episodes, the slices together, and "
        "bias.",
    )


class ControlSettings(Frozen):
    enabled: bool = Field(True, description="Whether the check runs. It costs one more training.")
    margin: float = Field(
        0.1,
        ge=0,
        description="A candidate fails if its holdout error is shown to exceed the control's by "
        "this share.",
    )


class ActionLimit(Frozen):
    low: float | None = Field(None, description="The least that may be commanded.")
    high: float | None = Field(None, description="The most that may be commanded.")
    step: float | None = Field(None, gt=0, description="The most change from frame to frame.")

    @model_validator(mode="after")
    def _rises(self) -> Self:
        if self.low is not None and self.high is not None and self.low > self.high:
            raise ValueError(f"low is {self.low} and high is {self.high}. Swap them")
        return self


class ShadowSettings(Frozen):
    enabled: bool = Field(True, description="Whether the check runs.")
    episodes: int = Field(
        200, ge=1, le=100_000, description="The latest production episodes to replay."
    )
    limits: dict[str, ActionLimit] = Field(
        {}, description="An action's name to its `low`, `high` and `step`, each optional."
    )
    slack: float = Field(
        0.25,
        ge=0,
        description="Widens a limit that is not set here, as a share of the action's range.",
    )
    max_violation_share: float = Field(
        0.02, ge=0, le=1, description="The share of frames that may break a limit."
    )
    margin: float = Field(
        0.1,
        ge=0,
        lt=1,
        description="A candidate fails if its share of episodes that break a limit is shown to "
        "exceed the incumbent's by this much.",
    )
    alpha: float = Field(0.05, gt=0, lt=0.5, description="The significance level of that test.")
    max_disagreement: float | None = Field(
        None,
        gt=0,
        description="The most that its actions may differ from the incumbent's. Null: no limit.",
    )
