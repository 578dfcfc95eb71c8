"""A level surface that the robot presses on and its model lacks, such as the table.

Its height and contact point are those that predict best, and are no measurement of the table.
"""

from collections.abc import Sequence

import mujoco
import numpy as np
from pydantic import Field
from scipy.optimize import least_squares
from scipy.special import expit

from robot_flywheel.calibration.fit_parameters import longest_stride
from robot_flywheel.calibration.joint_simulator import JointSimulator
from robot_flywheel.calibration.tracks import Stretch, evenly
from robot_flywheel.episodes.episode import Floats
from robot_flywheel.schema import Frozen

_NAMES = "residual_floor", "residual_point"
_MOST_ROWS = 10_000
_SHARES = (0.005, 0.01, 0.02, 0.03, 0.05, 0.08, 0.12, 0.2, 0.3)
"""Of the time, that may be spent on it."""
_EXPLAINS = 0.1
"""The share of the squared error that it must explain."""
_WINDOW_S = 4.0
_STEPS = 12_000
"""Of physics, in one trial."""
_CM = 0.01


class Floor(Frozen):
    joint: str = Field(description="The link that this joint moves is what touches it.")
    point: tuple[float, float, float] = Field(description="Where, in that link's frame, in m.")
    height: float = Field(description="The world's z at which that point starts to press, in m.")
    impedance: float = Field(0.7, gt=0, le=1, description="As in solimp.")
    time_s: float = Field(0.1, gt=0, description="As in solref: a longer one is softer.")
    friction: float = Field(0.3, gt=0, description="Of sliding.")

    def added(self, spec: mujoco.MjSpec, simulator: JointSimulator) -> JointSimulator:
        """A copy of the simulator, whose model is `spec`, with this one contact more."""
        spec, types = spec.copy(), mujoco.mjtGeom
        bodies = spec.worldbody, spec.joint(self.joint).parent
        for name, body, kind in zip(
            _NAMES, bodies, (types.mjGEOM_PLANE, types.mjGEOM_SPHERE), strict=True
        ):
            # Off the body's origin, or the compiler would fix it there.
            geom = body.add_geom(name=name, type=kind, size=[1e-6] * 3, pos=[0.123] * 3, mass=0)
            geom.contype = geom.conaffinity = 0
            geom.fromto[0], geom.meshname, geom.quat = np.nan, "", (1, 0, 0, 0)
        spec.add_pair(name=_NAMES[0], geomname1=_NAMES[0], geomname2=_NAMES[1], condim=3)
        floored = JointSimulator(spec.compile(), simulator.wiring, simulator.latency_s)
        floored.bias[:] = simulator.bias
        self.put(floored.model)
        return floored

    def put(self, model: mujoco.MjModel) -> None:
        model.geom(_NAMES[0]).pos[2], model.geom(_NAMES[1]).pos[:] = self.height, self.point
        pair = model.pair(_NAMES[0])
        pair.solimp[:2], pair.friction[:2] = self.impedance, self.friction
        pair.solref[:] = self.time_s, 1

    def pressed(self, simulator: JointSimulator, states: Floats) -> Floats:
        """(T, 1 + joints): how far each pose sinks in, and that times how each joint lifts it."""
        return _pressed(_heights(simulator, self.joint, states) @ (*self.point, 1), self.height)


def find_floor(
    spec: mujoco.MjSpec, simulator: JointSimulator, stretches: Sequence[Stretch], free: list[Floats]
) -> Floor | None:
    """The floor that best explains the errors of `free`, which was simulated without one."""
    errors = np.concatenate([one.known for one in stretches]) - np.concatenate(free)
    every = len(errors) // _MOST_ROWS + 1
    if not (guesses := _guesses(simulator, np.concatenate(free)[::every], errors[::every])):
        return None
    windows, near = [], guesses[0].but(height=guesses[0].height + _CM)
    for stretch, states in zip(stretches, free, strict=True):
        for window in stretch.cut(_WINDOW_S):
            poses = states[window.start - stretch.start : window.stop - stretch.start]
            if near.pressed(simulator, poses[:: len(poses) // 20 + 1]).any():
                windows.append(window)
    if not windows:
        return None
    stride = longest_stride(simulator, evenly(windows, 6))
    count = _STEPS * stride * simulator.model.opt.timestep / _WINDOW_S
    windows = evenly(windows, max(round(count), 6))

    def misfit(floored: JointSimulator) -> Floats:
        pairs = zip(windows, floored.run(windows, stride), strict=True)
        return np.concatenate([(path - one.states) * one.usable for one, path in pairs]).ravel()

    start = min(guesses, key=lambda one: np.sum(misfit(one.added(spec, simulator)) ** 2))
    floored = start.added(spec, simulator)
    # A few poses barely place the point, and far from the link it would touch in other poses.
    tether = 0.1 * np.linalg.norm(misfit(floored))

    def residuals(change: Floats) -> Floats:
        _moved(start, change).put(floored.model)
        return np.append(misfit(floored), tether * change[:3])

    def jacobian(change: Floats) -> Floats:
        base = residuals(change)
        return np.column_stack([residuals(change + 0.1 * one) - base for one in np.eye(7)]) / 0.1

    found = least_squares(residuals, np.zeros(7), jacobian, max_nfev=6)
    better = 2 * found.cost < (1 - _EXPLAINS) * np.sum(misfit(simulator) ** 2)
    return _moved(start, found.x) if better else None


def _moved(floor: Floor, change: Floats) -> Floor:
    return floor.but(
        point=tuple(floor.point + _CM * change[:3]),
        height=floor.height + _CM * change[3],
        impedance=expit(np.log(floor.impedance / (1 - floor.impedance)) + change[4]),
        time_s=floor.time_s * np.exp(change[5]),
        friction=floor.friction * np.exp(change[6]),
    )


def _guesses(simulator: JointSimulator, states: Floats, errors: Floats) -> list[Floor]:
    """Best first: the points whose sinking below some height goes with errors that lift them."""
    model, known = simulator.model, np.isfinite(errors)
    errors = np.nan_to_num(errors)

    def explained(heights: Floats, height: float) -> float:
        pushes = _pressed(heights, height)[:, 1:] * known
        # Each joint gives way by its own amount, and a floor never pulls.
        along = (pushes * errors).sum(axis=0).clip(min=0)
        return float(np.sum(along**2 / ((pushes**2).sum(axis=0) + 1e-12)))

    found = []
    for joint in _ends(simulator):
        body, of_link = model.joint(joint).bodyid[0], _heights(simulator, joint, states)
        # A link's far end is about twice as far out as its centre of mass.
        for point in (2 * model.body_ipos[body], *model.site_pos[model.site_bodyid == body]):
            heights = of_link @ (*point, 1)
            share, height = max(
                (explained(heights, one), one) for one in np.quantile(heights[:, 0], _SHARES)
            )
            if share > _EXPLAINS * np.sum(errors**2):
                found.append((share, Floor(joint=joint, point=tuple(point), height=height)))
    return [floor for _, floor in sorted(found, key=lambda one: -one[0])[:4]]


def _ends(simulator: JointSimulator) -> list[str]:
    """The joints of each limb's last two links: a hand may touch before its finger does."""
    model = simulator.model
    links = {int(model.joint(name).bodyid[0]): name for name in simulator.wiring.joints}
    above = {}
    for link in links:
        above[link] = int(model.body_parentid[link])
        while above[link] and above[link] not in links:
            above[link] = int(model.body_parentid[above[link]])
    last = links.keys() - set(above.values())
    ends = last | {above[link] for link in last}
    return [name for link, name in links.items() if link in ends]


def _heights(simulator: JointSimulator, joint: str, states: Floats) -> Floats:
    """(T, 1 + joints, 4). Times a point's (x, y, z, 1): its height, and its slope by each joint."""
    model, body = simulator.model, simulator.model.joint(joint).bodyid[0]
    frames, origins = np.empty((len(states), 9)), np.empty(len(states))
    moves, turns = np.empty((2, len(states), 3, model.nv))
    for row, data in enumerate(simulator.posed(states)):
        frames[row], origins[row] = data.xmat[body], data.xpos[body, 2]
        mujoco.mj_jacBody(model, data, moves[row], turns[row], body)
    dofs = [model.joint(name).dofadr[0] for name in simulator.wiring.joints]
    up = np.tile([0.0, 0.0, 1.0], (len(states), 1, 1))
    ups = np.concatenate([up, np.cross(up, turns[:, :, dofs].swapaxes(1, 2))], axis=1)
    of_origin = np.column_stack([origins, moves[:, 2, dofs]])
    return np.dstack([ups @ frames.reshape(-1, 3, 3), of_origin])


def _pressed(heights: Floats, height: float) -> Floats:
    depth = (height - heights[:, :1]).clip(min=0)
    return np.hstack([depth, depth * heights[:, 1:]])
