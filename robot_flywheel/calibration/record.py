"""What a cycle has learnt about the site, as it is stored."""

from operator import not_

from pydantic import Field

from robot_flywheel.schema import Frozen
from robot_flywheel.sim.scenes import Range


class End(Frozen):
    """One end of a range."""

    value: float
    interval: Range = Field(description="90%.")
    determined: bool = Field(description="If not, the logs allow too much to act on.")
    or_beyond: bool = Field(False, description="The interval stops where the search did.")


class Measured(Frozen):
    low: End
    high: End

    def over(self, before: Range) -> Range:
        """The measured range, with `before`'s ends where the logs do not determine them."""
        low = self.low.value if self.low.determined else before[0]
        high = self.high.value if self.high.determined else before[1]
        if low > high:
            low = high = low if self.low.determined else high
        return low, high


class Estimate(Frozen):
    value: float = Field(description="The fitted value.")
    nominal: float | None = Field(description="What the model had, if it has such a thing.")
    interval: tuple[float, float] = Field(description="90%.")
    unit: str = Field(description="Empty where it is the actuator's own.")
    identifiable: bool = Field(description="Whether the logs determine it.")


class FittedModel(Frozen):
    """One robot's joints and actuators. They take the place of what a scene gives the model."""

    latency_steps: int = Field(ge=0)
    fields: dict[str, dict[int, float | tuple[float, ...]]] = Field(
        description="Arrays of MuJoCo's model, such as dof_damping: the fitted rows, by index."
    )


class Failure(Frozen):
    """A labelled failure, and a scene in which the simulator fails in the same way."""

    episode: str
    mode: str
    conditions: tuple[str, ...]
    values: dict[str, float]


class JointResidual(Frozen):
    """A learned correction to one joint."""

    joint: int
    speed: float = Field(description="Its usual speed, against which sticking is judged.")
    weights: tuple[float, ...]


class Reproduction(Frozen):
    """How often a release fails at the site, and in the calibrated simulator."""

    release: str
    at_site: float
    simulated: float

    @property
    def holds(self) -> bool:
        """Some failures have causes that no simulator has."""
        return self.simulated >= self.at_site / 2

    def describe(self) -> str:
        return (
            f"{self.release} fails {self.simulated:.0%} of the time in the calibrated simulator, "
            f"and {self.at_site:.0%} at the site."
        )


class Calibration(Frozen):
    format_version: int = 3
    cell: str = Field(description="A calibration is void once the cell's shape has changed.")
    robots: dict[str, dict[str, Measured]]
    shown: tuple[str, ...] = Field(description="The scene values that a first frame shows.")
    ranges: dict[str, Range] = Field(description="The fleet's. The rest are not measured.")
    usual: dict[str, tuple[float, ...]] = Field(
        description="Quantiles of each scene value that has no range, without its outliers."
    )
    models: dict[str, FittedModel] = Field({}, description="By robot.")
    failures: tuple[Failure, ...] = ()
    residual: tuple[JointResidual, ...] = ()
    reproduction: Reproduction | None = Field(None, exclude_if=not_)

    def holds_for(self, shape: str) -> bool:
        """Version 1 noted the main MJCF file alone, so it holds only for a model with no other."""
        return self.cell == (shape if self.format_version > 1 else shape.rpartition("/")[0])
