"""Fit the so101 model's servos to logs of a real arm. The simulated site uses these values.

    .venv/bin/python benchmarks/so101.py DATA/so101/logs

The commands of each run are replayed open loop. Alternate runs are fitted and held out.
"""

import copy
import sys
from pathlib import Path

import mujoco
import numpy as np
from mujoco.batch import Batch
from scipy.optimize import least_squares

from robot_flywheel.cells.so101.arm import JOINTS, UNIT_RAD, ZERO_RAD
from robot_flywheel.cells.so101.cell import So101

SECONDS = 15
JAMMED = "single_joint_wrist_roll"
"""In this run the joint meets an obstacle."""
NAMES = ("delay_s", "gain_nm_rad", "damping_nm_s_rad", *(f"{j} friction_nm" for j in JOINTS))
GUESS = np.array([0.05, 15, 1, 0.2, 0.5, 0.5, 0.2, 0.2, 0.1])


def sampled(logs: list[np.ndarray], times: np.ndarray, first: int) -> np.ndarray:
    """(T, runs, 6) angles, from the six columns that start at `first`."""
    columns = [[np.interp(times, log[:, 0], log[:, first + j]) for log in logs] for j in range(6)]
    return ZERO_RAD + UNIT_RAD * np.transpose(columns)


def errors(values: np.ndarray, model: mujoco.MjModel, logs: list[np.ndarray]) -> np.ndarray:
    """(T, runs, 6): simulated less real angles."""
    delay, gain, damping, *friction = values
    model.actuator_gainprm[:, 0], model.actuator_biasprm[:, 1] = gain, -gain
    model.dof_damping[:6], model.dof_frictionloss[:6] = damping, friction
    times = np.arange(0, SECONDS, model.opt.timestep)
    real, physics, angles = sampled(logs, times, 7), Batch(model, len(logs), nthread=1), []
    physics.qpos[:, :6] = real[0]
    for command in sampled(logs, times - delay, 1):
        angles.append(physics.qpos[:, :6].copy())
        physics.ctrl[:] = command
        physics.step()
    return np.array(angles) - real


def main() -> None:
    files = [file for file in sorted(Path(sys.argv[1]).glob("*.csv")) if file.stem != JAMMED]
    logs = [np.loadtxt(file, delimiter=",", skiprows=1, max_rows=60 * SECONDS) for file in files]
    model = copy.copy(So101().model)
    model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONTACT
    fit = least_squares(
        lambda logarithms: errors(GUESS * np.exp(logarithms), model, logs[::2]).ravel(),
        np.zeros(len(GUESS)),
        max_nfev=10,
    )
    fitted = GUESS * np.exp(fit.x)
    for name, value in zip(NAMES, fitted, strict=True):
        print(f"{name:28} {value:.3f}")
    gain, damping, friction = (
        np.mean(So101.default_ranges[name])
        for name in ("servo_gain_nm_rad", "servo_damping_nm_s_rad", "gear_friction_nm")
    )
    simulator = np.array([fitted[0], gain, damping, *[friction] * 5, friction / 4])
    for name, values in (("the simulator's middle", simulator), ("fitted", fitted)):
        error = np.sqrt(np.mean(errors(values, model, logs[1::2])[..., :5] ** 2))
        print(f"{name:28} {1000 * error:.1f} mrad RMS on {len(logs[1::2])} held-out runs")


if __name__ == "__main__":
    main()
