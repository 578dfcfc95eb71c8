"""What is fitted, what is believed of it beforehand, and where it goes in a model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import mujoco
import numpy as np

from robot_flywheel.calibration.joint_simulator import JointSimulator
from robot_flywheel.calibration.model import is_hinge, play_of
from robot_flywheel.episodes.episode import Floats

MAX_LATENCY_S = 0.5
_UNKNOWN = 2.3
"""A factor of ten either way."""
_MASS_SPREAD = 0.15
_MOTOR_SPREAD = 0.05
"""Positions show only ratios of force to mass. These two beliefs set the scale."""
_LIGHTEST = 0.02
"""A body with less of the moving mass than this keeps its own."""


@dataclass(frozen=True)
class Parameter:
    """The optimiser sees `asinh(value / floor)`: a logarithm that can also reach zero.

    A `linear` one is seen as `value / floor`.
    """

    kind: str
    target: str
    """The joint, actuator or body. Empty if it is shared."""
    unit: str
    nominal: float
    floor: float
    spread: float
    """The prior's standard deviation, as the optimiser sees it."""
    low: float = 0.0
    high: float = np.inf
    linear: bool = False

    @property
    def name(self) -> str:
        return f"{self.target}.{self.kind}" if self.target else self.kind

    def encode(self, value: float) -> float:
        return value / self.floor if self.linear else float(np.arcsinh(value / self.floor))

    def decode(self, x: float) -> float:
        value = self.floor * (x if self.linear else np.sinh(np.clip(x, -50, 50)))
        return float(np.clip(value, self.low, self.high))


def parameters_of(
    simulator: JointSimulator, joints: Sequence[str], period: float
) -> list[Parameter]:
    model = simulator.model
    found = [one for joint in joints for one in _of_joint(model, joint)]
    ids = [model.joint(joint).id for joint in joints]
    everything = len(joints) == len(simulator.wiring.joints)
    for name in simulator.wiring.actuators:
        drive = simulator.drives[name]
        if drive.joint in ids or (drive.joint is None and everything):
            found += _of_actuator(model, name, drive.kind)
    moved = np.isin(np.arange(model.nbody), model.jnt_bodyid[ids])
    for child in range(1, model.nbody):
        moved[child] |= moved[model.body_parentid[child]]
    for body in np.flatnonzero(
        moved & (model.body_mass > _LIGHTEST * model.body_mass[moved].sum())
    ):
        found.append(
            _scaled("mass", model.body(body).name, "kg", model.body_mass[body], _MASS_SPREAD)
        )
    creep = float(np.clip(1 - model.dof_solimp[model.jnt_dofadr[ids[0]], 0], 1e-4, 0.5))
    latency, most = simulator.latency_s, max(MAX_LATENCY_S, 2 * simulator.latency_s)
    return [
        *found,
        Parameter("creep", "", "", creep, 1e-5, _UNKNOWN, 1e-4, 0.5),
        Parameter("latency", "", "s", latency, period, most / period, 0.0, most, linear=True),
    ]


def apply(simulator: JointSimulator, parameters: Sequence[Parameter], x: Floats) -> None:
    model = simulator.model
    for parameter, encoded in zip(parameters, x, strict=True):
        value, target = parameter.decode(encoded), parameter.target
        match parameter.kind:
            case "damping" | "armature":
                getattr(model.joint(target), parameter.kind)[0] = value
            case "friction":
                model.joint(target).frictionloss[0] = value
            case "backlash":
                model.jnt_range[play_of(model, target)] = (-value / 2, value / 2)
            case "bias":
                simulator.bias[list(simulator.wiring.joints).index(target)] = value
            case "gain":
                actuator = model.actuator(target)
                factor = value / _gain(model, target)
                actuator.gainprm[0] *= factor
                actuator.biasprm[: 2 if actuator.biasprm[1] else 3] *= factor
            case "speed_gain":
                model.actuator(target).biasprm[2] = -value
            case "force_limit":
                limits = model.actuator(target).forcerange
                limits *= value / np.abs(limits).max()
            case "mass":
                model.body(target).inertia[:] *= value / model.body(target).mass[0]
                model.body(target).mass[0] = value
            case "creep":
                for joint in (one.target for one in parameters if one.kind == "friction"):
                    impedance = model.dof_solimp[model.joint(joint).dofadr[0]]
                    impedance[:2] = 1 - value, 1 - max(value / 2, 1e-4)
            case "latency":
                simulator.latency_s = value
    mujoco.mj_setConst(model, simulator.scratch)


def _of_joint(model: mujoco.MjModel, name: str) -> Iterator[Parameter]:
    joint = model.joint(name)
    length, force, inertia = ("rad", "N m", "kg m2") if is_hinge(model, name) else ("m", "N", "kg")
    mass = float(model.dof_M0[joint.dofadr[0]])
    small = 0.01 if length == "rad" else 0.002
    yield Parameter("damping", name, f"{force} s/{length}", joint.damping[0], 0.2 * mass, _UNKNOWN)
    yield Parameter("friction", name, force, joint.frictionloss[0], 0.2 * mass, _UNKNOWN)
    yield Parameter("armature", name, inertia, joint.armature[0], 0.1 * mass, _UNKNOWN)
    yield Parameter("bias", name, length, 0.0, 5 * small, 2.0, -np.inf, linear=True)
    if (play := play_of(model, name)) is not None:
        width = float(np.ptp(model.jnt_range[play]))
        yield Parameter(
            "backlash", name, length, width, small / 2, _UNKNOWN, small / 100, 30 * small
        )


def _of_actuator(model: mujoco.MjModel, name: str, kind: str) -> Iterator[Parameter]:
    actuator = model.actuator(name)
    if kind != "other" and _gain(model, name) > 0:
        spread = _MOTOR_SPREAD if kind == "motor" else _UNKNOWN
        yield _scaled("gain", name, "", _gain(model, name), spread)
        if actuator.biasprm[1] and actuator.biasprm[2] < 0:
            yield _scaled("speed_gain", name, "", -actuator.biasprm[2], _UNKNOWN)
    if actuator.forcelimited[0]:
        yield _scaled("force_limit", name, "", np.abs(actuator.forcerange).max(), 0.7)


def _scaled(kind: str, target: str, unit: str, nominal: float, spread: float) -> Parameter:
    return Parameter(
        kind, target, unit, nominal, nominal / 1e4, spread, nominal / 1e3, nominal * 1e3
    )


def _gain(model: mujoco.MjModel, name: str) -> float:
    """A servo's kp, a velocity servo's kv, or a motor's gain."""
    actuator = model.actuator(name)
    by_position, by_speed = actuator.biasprm[1:3] * bool(actuator.biastype[0])
    return float(-by_position or -by_speed or actuator.gainprm[0])
