"""A picture of a cell for people, drawn without OpenGL.

Each geom is a convex solid, so a mesh shows as its hull. The view is orthographic.
"""

from typing import NamedTuple

import mujoco
import numpy as np
from scipy.spatial import ConvexHull

from robot_flywheel.episodes.episode import Floats, Mask, Pictures
from robot_flywheel.sim.cell import Cell
from robot_flywheel.sim.drawing import colours_of
from robot_flywheel.sim.rollout import Intervention, Viewer
from robot_flywheel.sim.world import World

_HEIGHT, _WIDTH, _MARGIN, _SKY = 300, 400, 1.35, (236, 238, 240)
_KIND = mujoco.mjtGeom
_FORWARD = np.array([-0.86, 0.36, -0.36]) / np.linalg.norm([-0.86, 0.36, -0.36])
_RIGHT = np.cross(_FORWARD, [0, 0, 1]) / np.linalg.norm(_FORWARD[:2])
_VIEW = np.array([_RIGHT, np.cross(_FORWARD, _RIGHT), _FORWARD])
"""From the world's axes to right, down and away."""
_TO_LIGHT = np.array([-0.35, -0.75, -0.56])
_TURN = np.linspace(0, 2 * np.pi, 14, endpoint=False)
_RING = np.column_stack([np.cos(_TURN), np.sin(_TURN), 0 * _TURN])
_UP = np.array([0, 0, 1.0])
_BALL = np.vstack([_RING, 0.7 * (_RING + _UP), 0.7 * (_RING - _UP), _UP, -_UP])
_CUBE = np.array([[x, y, z] for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)])


class Onlooker:
    """Shows the first scene to a viewer, and never intervenes."""

    def __init__(self, viewer: Viewer) -> None:
        self._viewer = viewer

    def __call__(self, cell: Cell, world: World, proposed: Floats) -> Intervention:
        if not world.step:
            self._sketch = Sketch(world)
        self._viewer(self._sketch.draw)
        return Intervention(proposed, proposed, np.zeros(len(world), bool))


class _Solid(NamedTuple):
    geom: int
    corners: Floats
    faces: Floats
    """(F, 4): a point p of the geom's frame is inside if normal @ p + offset <= 0 for all."""


class Sketch:
    """Of a world's first scene, framed as it stands now."""

    def __init__(self, world: World) -> None:
        self._physics, model = world.physics, world.physics.get_model(0)
        self._model, self._data = model, mujoco.MjData(model)
        self._colours = colours_of(model)
        switched_off = _collides(world.physics.model) & ~_collides(model)
        solids = [_solid(model, geom) for geom in self._colours if not switched_off[geom]]

        self._pose()
        framed = [one for one in solids if model.geom_type[one.geom] != _KIND.mjGEOM_PLANE]
        corners = np.vstack([self._placed(one)[0] for one in framed] or [_CUBE])[:, :2]
        step = _MARGIN * (np.ptp(corners, axis=0) / [_WIDTH, _HEIGHT]).max()
        middle = (corners.min(axis=0) + corners.max(axis=0)) / 2
        self._across, self._down = (
            (at + step * (np.arange(size) - size / 2)).astype(np.float32)
            for at, size in zip(middle, (_WIDTH, _HEIGHT), strict=True)
        )

        bodies = model.geom_bodyid
        moves = (model.body_weldid[bodies] > 0) | (model.body_mocapid[bodies] >= 0)
        self._moving = [one for one in solids if moves[one.geom]]
        self._backdrop = np.full((_HEIGHT, _WIDTH, 3), _SKY, np.uint8)
        self._depth = np.full((_HEIGHT, _WIDTH), np.inf, np.float32)
        for one in (one for one in solids if not moves[one.geom]):
            self._paint(one, self._backdrop, self._depth)

    def draw(self) -> Pictures:
        self._pose()
        picture, depth = self._backdrop.copy(), self._depth.copy()
        for one in self._moving:
            self._paint(one, picture, depth)
        return picture

    def _pose(self) -> None:
        for field in ("qpos", "mocap_pos", "mocap_quat"):
            getattr(self._data, field)[:] = self._physics.bind(field)[0]
        mujoco.mj_kinematics(self._model, self._data)

    def _placed(self, solid: _Solid) -> tuple[Floats, Floats, Floats]:
        """Its corners, normals and offsets, in the view's axes."""
        turn = _VIEW @ self._data.geom_xmat[solid.geom].reshape(3, 3)
        centre, normals = _VIEW @ self._data.geom_xpos[solid.geom], solid.faces[:, :3] @ turn.T
        return solid.corners @ turn.T + centre, normals, solid.faces[:, 3] - normals @ centre

    def _paint(self, solid: _Solid, picture: Pictures, depth: Floats) -> None:
        """A pixel's ray meets the solid if it passes every front face before any back face."""
        corners, normals, offsets = self._placed(solid)
        columns, rows = (
            slice(*np.searchsorted(axis, [ends.min(), ends.max()]))
            for axis, ends in zip((self._across, self._down), corners.T, strict=False)
        )
        away = np.where(np.abs(normals[:, 2]) < 1e-4, 1e-4, normals[:, 2])
        slopes = (np.column_stack([normals[:, :2], offsets]) / -away[:, None]).astype(np.float32)
        enters, leaves = (
            (part[:, :1] * self._across[columns] + part[:, 2:])[:, None]
            + (part[:, 1:2] * self._down[rows])[:, :, None]
            for part in (slopes[away < 0], slopes[away > 0])
        )
        nearest = enters.max(axis=0, initial=-np.inf)
        seen = (nearest <= leaves.min(axis=0, initial=np.inf)) & (nearest < depth[rows, columns])
        if seen.any():
            light = 0.55 + 0.45 * np.clip(normals[away < 0] @ _TO_LIGHT, 0, 1)
            shades = np.outer(255 * light, self._colours[solid.geom]).astype(np.uint8)
            picture[rows, columns][seen] = shades[enters[:, seen].argmax(axis=0)]
            depth[rows, columns][seen] = nearest[seen]


def _collides(model: mujoco.MjModel) -> Mask:
    """A scene switches a shape off by ending its collisions."""
    return (model.geom_contype | model.geom_conaffinity) > 0


def _solid(model: mujoco.MjModel, geom: int) -> _Solid:
    corners = _corners(model, geom)
    faces = ConvexHull(corners, qhull_options="QJ").equations
    return _Solid(geom, corners, faces[np.unique(faces.round(4), axis=0, return_index=True)[1]])


def _corners(model: mujoco.MjModel, geom: int) -> Floats:
    kind, size = _KIND(model.geom_type[geom]), model.geom_size[geom]
    if kind == _KIND.mjGEOM_PLANE:
        return (_CUBE - _UP) * [*np.where(size[:2], size[:2], 10 * model.stat.extent), 0.005]
    if kind in (_KIND.mjGEOM_CYLINDER, _KIND.mjGEOM_CAPSULE):
        end = size[0] * (_RING if kind == _KIND.mjGEOM_CYLINDER else _BALL)
        return np.vstack([end + size[1] * _UP, end - size[1] * _UP])
    if kind in (_KIND.mjGEOM_SPHERE, _KIND.mjGEOM_ELLIPSOID):
        return _BALL * (size[0] if kind == _KIND.mjGEOM_SPHERE else size)
    if kind == _KIND.mjGEOM_MESH:
        mesh = model.geom_dataid[geom]
        vertices = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
        return vertices[(vertices @ _BALL.T).argmax(axis=0)].astype(float)
    return _CUBE * size
