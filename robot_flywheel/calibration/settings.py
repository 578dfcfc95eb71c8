"""How real episodes change the simulator."""

from pydantic import Field

from robot_flywheel.schema import Frozen


class CalibrationSettings(Frozen):
    enabled: bool = Field(True, description="Measure the cell's ranges, and report the gaps.")
    episodes_per_robot: int = Field(
        32, ge=8, le=1000, description="Replayed to measure what the first frame does not show."
    )
    drift: float = Field(
        0.04, gt=0, le=1, description="How far a range may be expected to move in a cycle: a share."
    )
    repaired_share: float = Field(
        0.6,
        ge=0,
        le=0.9,
        description="The share of simulation that is calibrated, if validation episodes show "
        "that it helps. 0 only reports the gaps.",
    )
    spread: float = Field(
        1.1, ge=0, le=10, description="The width of a range that is drawn, over its measured width."
    )
    aimed_share: float = Field(
        0.4, ge=0, le=1, description="The share of calibrated scenes made from labelled failures."
    )
    residual: bool = Field(
        False, description="Learn a correction to the joints' motion, on top of the physics."
    )
