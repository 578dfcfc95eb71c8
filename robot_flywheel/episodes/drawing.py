"""An episode as solids that move, for showing one that was not filmed."""

from typing import Literal, NamedTuple

from robot_flywheel.episodes.episode import Floats


class Solid(NamedTuple):
    kind: Literal["plane", "box", "cylinder", "capsule", "ellipsoid"]
    half: list[float]
    """Half of its extent along each of its own axes, in metres. A round one's axis is z."""
    pose: list[float]
    """x, y, z and a quaternion with w first, in its body's frame."""
    body: int | None
    """None if it is fixed in the world."""
    colour: list[float]


class Drawing(NamedTuple):
    solids: list[Solid]
    poses: Floats
    """(T, bodies, 7), in the world's frame."""
    marks: dict[str, list[float]]
    """Named places, such as the goal."""
