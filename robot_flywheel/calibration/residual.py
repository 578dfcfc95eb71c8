"""What calibrated physics still lacks: a floor, and trees for the rest.

Its inputs are the commands and the simulated motion, so it needs no measured position.
"""

from collections.abc import Sequence
from typing import NamedTuple

import mujoco
import numpy as np
from pydantic import Field
from scipy.signal import lfilter

from robot_flywheel.calibration.floor import Floor, find_floor
from robot_flywheel.calibration.joint_simulator import JointSimulator
from robot_flywheel.calibration.tracks import Stretch, period_of, squared_errors
from robot_flywheel.calibration.trees import Split, boost, predict
from robot_flywheel.episodes.episode import Floats
from robot_flywheel.schema import Frozen

_MEMORIES_S = (0.05, 0.2, 0.8, 4.0)
_WIDTHS = (0.004, 0.02, 0.08)
_FEWEST_ROWS = 256
_LAG_S, _LAGS = 0.025, 5


class Rollout(NamedTuple):
    stretch: Stretch
    free: Floats
    """(T, joints), without the floor."""
    states: Floats
    """(T, joints), with it."""
    pressed: Floats
    """See `Floor.pressed`."""


class Residual(Frozen):
    period_s: float = Field(gt=0, description="The spacing at which the trees' inputs are made.")
    floor: Floor | None = Field(description="A surface that the model lacks.")
    trees: dict[str, list[Split | float]] = Field(description="Summed, for each fitted joint.")

    def findings(self) -> list[str]:
        if not self.floor:
            return []
        return [
            f"The link that {self.floor.joint} moves seems to press on a level surface that the "
            "model lacks, such as a table. Only the residual has this."
        ]

    def simulated(
        self,
        spec: mujoco.MjSpec,
        simulator: JointSimulator,
        stretches: Sequence[Stretch],
        physics: list[Floats],
    ) -> list[Rollout]:
        """With the floor. `physics` is what the simulator of `spec` gave without it."""
        return _with_floor(spec, simulator, stretches, physics, self.floor)

    def corrected(self, simulator: JointSimulator, rollout: Rollout) -> Floats:
        ticks, inputs = _inputs(simulator, rollout, self.period_s)
        corrected, times = rollout.states.copy(), rollout.stretch.times
        for column, joint in enumerate(simulator.wiring.joints):
            if trees := self.trees.get(joint):
                # The first row is given.
                corrected[1:, column] += np.interp(times[1:], ticks, predict(trees, inputs[joint]))
        return corrected


def learn(
    spec: mujoco.MjSpec,
    simulator: JointSimulator,
    joints: Sequence[str],
    stretches: Sequence[Stretch],
    physics: list[Floats],
) -> Residual:
    """The trees are fitted to what the floor leaves. Only these `joints` get them."""
    period = max(period_of(stretches), 0.005)
    floor = find_floor(spec, simulator, stretches, physics)
    rollouts = _with_floor(spec, simulator, stretches, physics, floor)
    floored = [one.states for one in rollouts]
    if squared_errors(stretches, floored)[0].sum() >= squared_errors(stretches, physics)[0].sum():
        floor, rollouts = None, _with_floor(spec, simulator, stretches, physics, None)

    made = [_inputs(simulator, one, period) for one in rollouts]
    left = np.concatenate(
        [
            one.stretch.at(ticks, one.stretch.known - one.states)
            for one, (ticks, _) in zip(rollouts, made, strict=True)
        ]
    )
    trees = {}
    for joint, targets in zip(simulator.wiring.joints, left.T, strict=True):
        if joint in joints and (known := np.isfinite(targets)).sum() >= _FEWEST_ROWS:
            inputs = np.concatenate([each[joint] for _, each in made])
            trees[joint] = boost(inputs[known], targets[known])
    return Residual(period_s=period, floor=floor, trees=trees)


def _with_floor(
    spec: mujoco.MjSpec,
    simulator: JointSimulator,
    stretches: Sequence[Stretch],
    free: list[Floats],
    floor: Floor | None,
) -> list[Rollout]:
    pressed = [
        floor.pressed(simulator, one) if floor else np.zeros((len(one), 1 + one.shape[1]))
        for one in free
    ]
    states, touching = list(free), [i for i, one in enumerate(pressed) if one.any()]
    if floor and touching:
        again = floor.added(spec, simulator).run([stretches[i] for i in touching])
        for i, one in zip(touching, again, strict=True):
            states[i] = one
    return [Rollout(*one) for one in zip(stretches, free, states, pressed, strict=True)]


def _inputs(
    simulator: JointSimulator, rollout: Rollout, period: float
) -> tuple[Floats, dict[str, Floats]]:
    """Evenly spaced times, and each joint's (times, inputs)."""
    stretch, ticks = rollout.stretch, rollout.stretch.ticks(period)
    free, positions, pressed = (stretch.at(ticks, one) for one in rollout[1:])
    commands = stretch.track.mean_commands(np.append(ticks[0] - period, ticks))
    loads, depth = simulator.loads(positions), pressed[:, 0]
    drives = [simulator.drives[name] for name in simulator.wiring.actuators]

    def rate(values: Floats) -> Floats:
        return np.diff(values, prepend=values[0]) / period

    inputs = {}
    for column, joint in enumerate(simulator.wiring.joints):
        position, push = positions[:, column], np.zeros(len(ticks))
        command = push
        for drive, own in zip(drives, commands.T, strict=True):
            if drive.joint == simulator.model.joint(joint).id:
                command = own
                push = drive.reach * own - position if drive.kind == "position" else own
        speed = rate(position)
        recent = [
            one - _smoothed(one, period / s) for one in (position, command) for s in _MEMORIES_S
        ]
        quick = [
            _lagged(rate(command), period)[:, ::2],
            rate(speed),
            _smoothed(np.abs(speed), period / 0.3),
        ]
        # Friction and play remember which way the joint last went.
        turns = [_slack(one, width) for one in (position, command) for width in _WIDTHS]
        # A gear's friction grows with its load.
        load, way = loads[:, column], np.tanh(speed / 0.03)
        loaded = [np.abs(load) * one for one in (way, push, *turns[:4])]
        shift = position - free[:, column]
        touch = [depth, _smoothed(depth, period / 0.8), pressed[:, 1 + column], shift]
        # Until it has moved, a joint is where its first row says.
        unmoved = np.exp(-np.cumsum(np.abs(speed)) * period / 0.01)
        now = [position, load, push, speed, way, unmoved, unmoved * push[0]]
        every = [*now, *recent, *quick, *turns, *loaded, *touch]
        inputs[joint] = np.column_stack(every).astype(np.float32)
    return ticks, inputs


def _smoothed(values: Floats, rate: float) -> Floats:
    keep = np.exp(-rate)
    return values[0] + lfilter([1 - keep], [1, -keep], values - values[0], axis=0)


def _lagged(values: Floats, period: float) -> Floats:
    """(..., lags): ever later and smoother copies, which sum to any quick linear response."""
    copies = [values]
    for _ in range(_LAGS):
        copies.append(_smoothed(copies[-1], period / _LAG_S))
    return np.stack(copies[1:], axis=-1)


def _slack(values: Floats, width: float) -> Floats:
    """From -1 to 1: where in a gap of this half-width the values have pushed something loose."""
    level, levels = 0.0, []
    for change in (np.diff(values, prepend=values[0]) / width).tolist():
        level += change
        level = 1.0 if level > 1 else -1.0 if level < -1 else level
        levels.append(level)
    return np.array(levels)
