"""Which columns of a table, or fields of a bag, hold which channels."""

from collections.abc import Callable, Mapping
from typing import Annotated, Literal, Self, TypeAlias

from pydantic import BeforeValidator, Field, model_validator

from robot_flywheel.errors import InputError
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
        None, gt=0, le=10_000, description="Resample to this rate in Hz. A bag or ALOHA needs it."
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

    def for_cameras(
        self, usual: Mapping[str, str], fits: Callable[[str, str], bool]
    ) -> tuple[dict[str, str], "TableMapping"]:
        """Each camera that is read to its key, and this mapping less what it says of cameras.

        `usual` has the keys that they take unless one is named, as by `images.top: /front/raw`.
        `fits` says whether a pattern means a camera.
        """
        keys, observations = dict(usual), {}
        for name, patterns in self.observations.items():
            meant = [one for one in usual if len(patterns) == 1 and fits(patterns[0], one)]
            if len(meant) == 1 and "*" not in patterns[0]:
                key = channel_key(name)
                keys[meant[0]] = key if key.startswith("observation.image") else camera_key(name)
            else:
                observations[name] = patterns
        kept = {one: key for one, key in keys.items() if not any(fits(p, one) for p in self.ignore)}
        if len(set(kept.values())) < len(kept):
            raise InputError(f"Two cameras would have one name: {kept}. Rename or ignore one.")
        ignore = tuple(p for p in self.ignore if not any(fits(p, one) for one in usual))
        return kept, self.model_copy(update={"observations": observations, "ignore": ignore})


def camera_key(name: str) -> str:
    """`wrist` is `observation.images.wrist`."""
    return f"observation.images.{name}"


def channel_key(name: str) -> str:
    """`wrench` is `observation.wrench`."""
    return name if name == "action" or name.startswith("observation.") else f"observation.{name}"
