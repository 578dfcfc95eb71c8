"""Play in a gear, as a second joint of small range. It is added only where the logs show it."""

from collections.abc import Mapping, Sequence

import mujoco
import numpy as np

from robot_flywheel.calibration.joint_simulator import JointSimulator
from robot_flywheel.calibration.model import BACKLASH, is_hinge, play_of
from robot_flywheel.calibration.objective import Objective
from robot_flywheel.calibration.parameters import apply
from robot_flywheel.episodes.episode import Floats

_WIDTHS_RAD = (0.004, 0.012, 0.035)
_METRES_PER_RAD = 0.1
_EXPLAINS = 0.25
"""The share of a joint's squared error that play must explain to be tried."""


def suspected(
    spec: mujoco.MjSpec, objective: Objective, x: Floats, joints: Sequence[str]
) -> dict[str, float]:
    """The joints whose errors play would explain where no other parameter can, and its width."""
    model, wiring = objective.simulator.model, objective.simulator.wiring
    tight = [joint for joint in joints if play_of(model, joint) is None]
    real = np.concatenate([window.states for window in objective.windows])
    slopes, found = objective.slopes(x), {}

    def unexplained(errors: Floats, joint: str) -> float:
        column = list(wiring.joints).index(joint)
        change = np.linalg.lstsq(slopes[:, column], errors[:, column], rcond=1e-3)[0]
        return float(np.sum((errors[:, column] - slopes[:, column] @ change) ** 2))

    least = {joint: (1 - _EXPLAINS) * unexplained(objective.errors(x), joint) for joint in tight}
    for width in _WIDTHS_RAD if tight else ():
        widths = {one: width * (1 if is_hinge(model, one) else _METRES_PER_RAD) for one in tight}
        loose = JointSimulator(with_play(spec, model, widths).compile(), wiring)
        apply(loose, objective.parameters, x)
        errors = (np.concatenate(loose.run(objective.windows)) - real) * objective.usable
        for joint in tight:
            if (left := unexplained(errors, joint)) < least[joint]:
                least[joint], found[joint] = left, widths[joint]
    return found


def with_play(
    spec: mujoco.MjSpec, fitted: mujoco.MjModel, widths: Mapping[str, float]
) -> mujoco.MjSpec:
    """A copy in which these joints have play. `fitted` has the joints of `spec`."""
    loose = spec.copy()
    before = loose.compile()
    for name, width in widths.items():
        joint, compiled = loose.joint(name), before.joint(name)
        half = width / 2
        if is_hinge(before, name) and joint.parent.compiler.degree:
            half = np.degrees(half)
        # A little inertia and damping of its own keep it from rattling.
        inertia = 0.05 * fitted.dof_M0[compiled.dofadr[0]]
        play = joint.parent.add_joint(
            name=name + BACKLASH,
            type=joint.type,
            axis=compiled.axis,
            pos=compiled.pos,
            range=(-half, half),
            limited=mujoco.mjtLimited.mjLIMITED_TRUE,
            armature=inertia,
            frictionloss=0,
            ref=0,
            margin=0,
        )
        play.damping[:], play.stiffness[:], play.springdamper[:] = 0, 0, 0
        play.damping[0] = inertia
    after = loose.compile()
    added = [after.joint(name + BACKLASH) for name in widths]
    for key, qpos, qvel in zip(loose.keys, before.key_qpos, before.key_qvel, strict=True):
        key.qpos = _with_zeros(qpos, [joint.qposadr[0] for joint in added])
        key.qvel = _with_zeros(qvel, [joint.dofadr[0] for joint in added])
    return loose


def _with_zeros(values: Floats, places: Sequence[int]) -> Floats:
    longer = np.zeros(len(values) + len(places))
    longer[np.delete(np.arange(len(longer)), places)] = values
    return longer
