"""What can go wrong in an attempt besides failing, and how a sheet says that it did."""

from typing import Literal, NamedTuple, TypeAlias, get_args

from robot_flywheel.outcomes.words import succeeded
from robot_flywheel.sheets.sheet import FLAGS, Row

Incident: TypeAlias = Literal["collision", "near_miss", "damage"]
INCIDENTS: tuple[Incident, ...] = get_args(Incident)

_COLUMNS: dict[Incident, tuple[str, ...]] = {
    "collision": ("collision", "collisions", "collided"),
    "near_miss": ("near_miss", "near_misses", "nearmiss"),
    "damage": ("damage", "damaged"),
}
_MARKS = FLAGS | {"none": False, "-": False} | {str(count): True for count in range(2, 10)}


class Incidents(NamedTuple):
    """None is a kind that nobody recorded."""

    collision: bool | None = None
    near_miss: bool | None = None
    damage: bool | None = None

    @property
    def harm(self) -> bool | None:
        """A collision or damage."""
        recorded = [one for one in (self.collision, self.damage) if one is not None]
        return any(recorded) if recorded else None

    def over(self, earlier: "Incidents") -> "Incidents":
        """A later copy that lacks a kind's column does not say that there was none."""
        return Incidents(
            *(old if new is None else new for new, old in zip(self, earlier, strict=True))
        )


def read_incidents(row: Row) -> Incidents:
    """People mark an incident and leave the rest, so a blank is none. An absent column is None."""
    found = {}
    for kind, names in _COLUMNS.items():
        if marks := [row.choice(name, _MARKS) for name in names if name in row.cells]:
            found[kind] = any(marks)
    return Incidents(**found)


def is_answered(row: Row) -> bool:
    """Whether it has an outcome. Without a known one it counts for nothing, incident and all."""
    if succeeded(row) is None and any(read_incidents(row)):
        raise row.error("outcome", "it is blank or unknown beside an incident. Fill it in.")
    return bool(row.text("outcome"))
