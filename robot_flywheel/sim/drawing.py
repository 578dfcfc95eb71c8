"""A cell's model, posed as an episode's log says. Nothing is simulated."""

from typing import Any

import mujoco
import numpy as np

from robot_flywheel.episodes.drawing import Drawing, Solid
from robot_flywheel.episodes.episode import Episode, Floats
from robot_flywheel.sim.cell import Cell

_GEOM = mujoco.mjtGeom
_KINDS: dict[int, Any] = {
    int(_GEOM.mjGEOM_PLANE): ("plane", [0, 1, 2]),
    int(_GEOM.mjGEOM_BOX): ("box", [0, 1, 2]),
    int(_GEOM.mjGEOM_CYLINDER): ("cylinder", [0, 0, 1]),
    int(_GEOM.mjGEOM_CAPSULE): ("capsule", [0, 0, 1]),
    int(_GEOM.mjGEOM_SPHERE): ("ellipsoid", [0, 0, 0]),
    int(_GEOM.mjGEOM_ELLIPSOID): ("ellipsoid", [0, 1, 2]),
}
"""With the element of MuJoCo's `size` that each axis takes."""
_SHOWN_GROUPS = 3
"""As in MuJoCo's viewer. Models keep their collision shapes in the later groups."""


def colours_of(model: mujoco.MjModel) -> dict[int, Floats]:
    """The geoms that are to be seen, each with its red, green and blue from 0 to 1."""
    rgba, has_material = model.geom_rgba.astype(float), model.geom_matid >= 0
    rgba[has_material] = model.mat_rgba[model.geom_matid[has_material]]
    shown = (model.geom_group < _SHOWN_GROUPS) & (rgba[:, 3] > 0)
    return {geom: rgba[geom, :3] for geom in np.flatnonzero(shown).tolist()}


def drawing_of(cell: Cell, episode: Episode) -> Drawing | None:
    """None if the cell cannot say where its parts were."""
    author = next(one for one in type(cell).__mro__ if "logged_poses" in vars(one))
    # A subclass with other sensors or another model does not inherit the way to read them.
    if any(getattr(author, key, None) != getattr(cell, key) for key in ("channels", "mjcf")):
        return None
    given: dict[str, dict[str, Floats]] = {"qpos": {}, "size": {}, "mark": {}}
    for key, values in cell.logged_poses(episode.observations, episode.action).items():
        name, _, field = key.rpartition(".")
        given[field][name] = np.asarray(values, float)
    if not given["qpos"]:
        return None
    model, data = cell.model, mujoco.MjData(cell.model)
    qpos = np.tile(model.qpos0, (len(episode), 1))
    for name, values in given["qpos"].items():
        start, columns = model.joint(name).qposadr[0], values.reshape(len(episode), -1)
        qpos[:, start : start + columns.shape[1]] = columns
    bodies = np.unique(model.geom_bodyid[model.body_weldid[model.geom_bodyid] > 0]).tolist()
    places, turns = (np.empty((len(episode), model.nbody, width)) for width in (3, 4))
    for frame, row in enumerate(qpos):
        data.qpos = row
        mujoco.mj_kinematics(model, data)
        places[frame], turns[frame] = data.xpos, data.xquat
    shown = colours_of(model).items()
    solids = (_solid(model, data, geom, colour, bodies, given["size"]) for geom, colour in shown)
    return Drawing(
        [one for one in solids if one],
        np.concatenate([places, turns], axis=2)[:, bodies],
        {name: place.round(5).tolist() for name, place in given["mark"].items()},
    )


def _solid(
    model: mujoco.MjModel,
    data: mujoco.MjData,
    number: int,
    colour: Floats,
    bodies: list[int],
    sizes: dict[str, Floats],
) -> Solid | None:
    """A mesh is drawn as the box around it."""
    geom = model.geom(number)
    kind, axes = _KINDS.get(int(geom.type[0]), ("box", None))
    half = sizes.get(geom.name, geom.size)[axes] if axes else model.geom_aabb[number, 3:]
    if not half.any():
        return None
    body = bodies.index(geom.bodyid[0]) if geom.bodyid[0] in bodies else None
    pose = np.concatenate([geom.pos, geom.quat])
    if body is None:
        pose[:3] = data.geom_xpos[number]
        mujoco.mju_mat2Quat(pose[3:], data.geom_xmat[number])
    return Solid(
        kind, half.round(5).tolist(), pose.round(5).tolist(), body, colour.round(2).tolist()
    )
