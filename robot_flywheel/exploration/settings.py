"""The `exploration` section of `flywheel.yaml`."""

from pydantic import Field

from robot_flywheel.schema import Frozen


class ExplorationSettings(Frozen):
    share: float = Field(
        0,
        ge=0,
        le=0.8,
        description="The share of production that runs with a perturbation. 0 is off.",
    )
    budget: int = Field(20, ge=1, description="The extra failures that it may cause in a cycle.")
    size: float = Field(
        0.2,
        gt=0,
        le=1,
        description="The perturbation's deviation, as a share of each action's own.",
    )
    elements: tuple[str, ...] | None = Field(
        None, min_length=1, description="The names of the actions to perturb. Null: all."
    )
