"""Loading a model, and what its joints and actuators are."""

from pathlib import Path
from typing import Literal, NamedTuple

import mujoco
import numpy as np

from robot_flywheel.errors import InputError

BACKLASH = "_backlash"
"""A joint's play is a second joint beside it, with this after its name."""
_HINGE, _SLIDE = mujoco.mjtJoint.mjJNT_HINGE, mujoco.mjtJoint.mjJNT_SLIDE


class Drive(NamedTuple):
    """An actuator, as far as calibration understands it."""

    kind: Literal["position", "velocity", "motor", "other"]
    control: int
    """Its place in `ctrl`."""
    joint: int | None
    """The joint that it acts on directly."""
    reach: float
    """The joint's position, or speed, that a unit of control asks for."""


def load(path: Path) -> tuple[mujoco.MjSpec, float]:
    """The model without its actuators' delay, which is applied to the commands, and that delay."""
    if not path.is_file():
        raise InputError(f"{path} is not a file. Name the MJCF model first, then the logs.")
    # A trial that diverges is expected, and MuJoCo would leave a file about it in the folder.
    messages = mujoco.MjLogConfig.get()
    messages.logto_console = messages.logto_file = False
    messages.set()
    try:
        spec = mujoco.MjSpec.from_file(str(path.resolve()))
        latency = max((round(one.delay, 6) for one in spec.actuators), default=0.0)
        for actuator in spec.actuators:
            actuator.delay, actuator.nsample = 0, 0
        model = spec.compile()
    except ValueError as error:
        raise InputError(f"MuJoCo cannot load {path}: {' '.join(str(error).split())}") from None
    if not model.nu:
        raise InputError(f"{path} has no actuator, so commands cannot move it. Add <actuator>.")
    # Everything is addressed by name, since adding a joint renumbers those after it.
    for kind in ("joint", "body", "actuator"):
        for element in spec.bodies if kind == "body" else getattr(spec, f"{kind}s"):
            if not element.name and (kind != "body" or model.body_mass[element.id] > 0):
                element.name = f"{kind}{element.id}"
    return spec, latency


def scalar_joints(model: mujoco.MjModel) -> list[str]:
    return [model.joint(j).name for j in np.flatnonzero(np.isin(model.jnt_type, (_HINGE, _SLIDE)))]


def is_hinge(model: mujoco.MjModel, joint: str) -> bool:
    return bool(model.joint(joint).type[0] == _HINGE)


def play_of(model: mujoco.MjModel, joint: str) -> int | None:
    found = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_JOINT, joint + BACKLASH)
    return found if found >= 0 else None


def drives(model: mujoco.MjModel) -> dict[str, Drive]:
    return {model.actuator(i).name: _drive(model, i) for i in range(model.nactuator)}


def _drive(model: mujoco.MjModel, i: int) -> Drive:
    target, control = int(model.actuator_trnid[i, 0]), int(model.actuator_ctrladr[i])
    direct = model.actuator_trntype[i] == mujoco.mjtTrn.mjTRN_JOINT
    joint = target if direct and model.jnt_type[target] in (int(_HINGE), int(_SLIDE)) else None
    gear = model.actuator_gear[model.actuator_outadr[i], 0] or 1.0
    gain, (_, by_position, by_speed) = model.actuator_gainprm[i, 0], model.actuator_biasprm[i, :3]
    if model.actuator_gaintype[i] == mujoco.mjtGain.mjGAIN_PID and by_position < 0:
        return Drive("position", control, joint, 1 / gear)
    if model.actuator_gaintype[i] != mujoco.mjtGain.mjGAIN_FIXED or not gain:
        return Drive("other", control, joint, 0.0)
    if model.actuator_biastype[i] != mujoco.mjtBias.mjBIAS_AFFINE or not (by_position or by_speed):
        return Drive("motor", control, joint, 0.0)
    integrates = model.actuator_dyntype[i] == mujoco.mjtDyn.mjDYN_INTEGRATOR
    reach = -gain / (by_position or by_speed) / gear
    return Drive(
        "position" if by_position and not integrates else "velocity", control, joint, reach
    )
