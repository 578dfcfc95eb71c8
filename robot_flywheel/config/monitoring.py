"""The `watch` section of `flywheel.yaml`."""

from pydantic import Field

from robot_flywheel.schema import Frozen


class MonitorSettings(Frozen):
    false_alarms_a_year: float = Field(
        0.9,
        gt=0,
        le=52,
        description="The most false alarms to expect in a year, over all robots and signals.",
    )
    open_early: bool = Field(True, description="Whether an alarm opens a cycle, if none is open.")
    roll_back: bool = Field(
        False, description="Whether a clear fall after a promotion restores the previous release."
    )
    probation_days: int = Field(
        30, ge=1, le=3650, description="How long a new release is compared with the previous one."
    )
    switch_hours: float = Field(
        24, ge=0, le=87_600, description="How long a robot may take to change its release."
    )
    ignore_conditions: tuple[str, ...] = Field(
        (), description="Conditions whose new values raise no alarm, such as a lot number."
    )
