"""Which columns of a table, or fields of a bag, hold which channels."""

from typing import Annotated, Literal, Self, TypeAlias

from pydantic import BeforeValidator, Field, model_validator

from robot_flywheel.schema import Frozen


def _split(value: object) -> object:
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else value


Names: TypeAlias = Annotated[tuple[str, ...], BeforeValidator(_split)]
"""A list, or one string with commas."""


class TableMapping(Frozen):
    """A bag's columns are its topics' fields, as in `/joint_states.position.elbow`."""

    time: str = Field("timestamp", description="A table's column of times, or of ISO 8601 dates.")
    time_unit: Literal["s", "ms", "us", "ns"] = Field(
        "s", description="The unit of times that are numbers."
    )
    fps: float | None = Field(
        None, gt=0, le=10_000, description="Resample to this rate in Hz. A bag needs it."
    )
    episode: str | None = Field(None, description="An attempt starts when this column changes.")
    marker: str | None = Field(None, description="An attempt starts when this column turns true.")
    observations: dict[str, Names] = Field(
        {}, description="The columns of each channel, as in state: [Current_*, Speed_*]."
    )
    action: Names = Field((), description="The columns of the commands.")
    takeover: str | None = Field(None, description="The column that is true while a person drives.")
    success: str | None = Field(None, description="The column of the robot's own success signal.")
    confidence: str | None = Field(None, description="The column of the policy's confidence.")
    ignore: Names = Field((), description="Columns to leave out.")
    units: dict[str, Names] = Field(
        {}, description="For each channel, a unit for each element or one for them all."
    )

    @model_validator(mode="after")
    def _splits_one_way(self) -> Self:
        if self.episode and self.marker:
            raise ValueError("episode and marker both say where attempts start. Keep one")
        return self

    def over(self, base: "TableMapping | None") -> "TableMapping":
        """This mapping, with what it leaves unsaid taken from `base`."""
        given = {key: getattr(self, key) for key in self.model_fields_set}
        kept = {key: getattr(base, key) for key in base.model_fields_set} if base else {}
        if self.episode or self.marker:
            kept = {key: value for key, value in kept.items() if key not in ("episode", "marker")}
        return TableMapping(**kept | given)


def channel_key(name: str) -> str:
    """`wrench` is `observation.wrench`."""
    return name if name == "action" or name.startswith("observation.") else f"observation.{name}"
