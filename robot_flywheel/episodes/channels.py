"""What a robot senses and is told, by name and unit."""

from typing import Self

from pydantic import Field, model_validator

from robot_flywheel.schema import Frozen


class Channel(Frozen):
    """One vector that has a value in every frame."""

    names: tuple[str, ...] = Field(min_length=1, description="A name for each element.")
    units: tuple[str, ...] | None = Field(
        None, description="A unit for each element, or null where nobody has declared them."
    )

    @classmethod
    def of(cls, **units: str) -> Self:
        """`Channel.of(x="m", yaw="rad")`."""
        return cls(names=tuple(units), units=tuple(units.values()))

    @model_validator(mode="after")
    def _one_unit_each(self) -> Self:
        if self.units is not None and len(self.units) != len(self.names):
            raise ValueError(f"{len(self.names)} names need as many units, not {len(self.units)}")
        return self


class Channels(Frozen):
    """The contract between a robot and its policy."""

    fps: float = Field(gt=0, description="Control rate in Hz.")
    observations: dict[str, Channel] = Field(
        min_length=1, description="What the policy is given, under LeRobot's keys."
    )
    action: Channel = Field(description="What the policy returns.")
