"""Settings of the rungs that need nobody at the site."""

from pydantic import Field

from robot_flywheel.schema import Frozen


class StressSettings(Frozen):
    enabled: bool = Field(True, description="Whether the rung runs.")


class HoldoutSettings(Frozen):
    enabled: bool = Field(True, description="Whether the rung runs.")
    margin: float = Field(
        0.1,
        ge=0,
        description="A candidate fails if its error is shown to exceed the incumbent's by this "
        "share.",
    )


class ControlSettings(Frozen):
    enabled: bool = Field(True, description="Whether the rung runs.")


class ShadowSettings(Frozen):
    enabled: bool = Field(True, description="Whether the rung runs.")
