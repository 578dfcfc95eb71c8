"""Fitting parameters to short windows of the logs, within a fixed number of physics steps.

`mujoco.sysid` was tried on the real SO-101, from the start that `_search` finds. It predicts the
kept-out runs to 9.0 mrad, against 8.6 here. It has no priors, its intervals assume independent
errors, and it needs five more packages.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from robot_flywheel.calibration.joint_simulator import JointSimulator
from robot_flywheel.calibration.objective import Objective
from robot_flywheel.calibration.parameters import Parameter, apply
from robot_flywheel.calibration.tracks import (
    Stretch,
    duration,
    evenly,
    period_of,
    squared_errors,
)
from robot_flywheel.episodes.episode import Floats


class Round(NamedTuple):
    """Weights are renewed between rounds."""

    steps: int
    """Of physics, for one Jacobian. It decides how many windows are used."""
    trials: int
    """At that cost. Logs that cost less get more, up to `_MOST_TRIALS`."""


BETTER = 0.98
"""To be adopted, a fit must bring the validation error under this share of what it was."""
_MOST_TRIALS = 15
_FEWEST_WINDOWS = 12
_COARSEST_S = 0.01
_FACTORS = {
    "gain": (1 / 64, 1 / 16, 1 / 4, 4),
    "friction": (1 / 5, 5),
    "damping": (1 / 5, 5),
    "creep": (1 / 100,),
}


def windows_of(simulator: JointSimulator, training: Sequence[Stretch]) -> list[Stretch]:
    seconds = min(4.0 if simulator.holds_position else 1.0, duration(training) / 20)
    windows = [window for stretch in training for window in stretch.cut(seconds)]
    return [window for window in windows if window.usable.any() and len(window.times) > 3]


def fit_parameters(
    simulator: JointSimulator,
    parameters: Sequence[Parameter],
    windows: list[Stretch],
    rounds: Sequence[Round],
) -> tuple[Floats, Objective]:
    """The encoded values, and the objective of the last round."""
    x = _search(simulator, parameters, windows)
    for budget in rounds:
        x, objective = refine(simulator, parameters, windows, x, budget)
    return x, objective


def _search(
    simulator: JointSimulator, parameters: Sequence[Parameter], windows: list[Stretch]
) -> Floats:
    """A start, found by scaling whole kinds: a maker's gain can be a hundred times too high."""
    some = evenly(windows, _FEWEST_WINDOWS)

    def cost(x: Floats) -> float:
        apply(simulator, parameters, x)
        squares, counts = squared_errors(some, simulator.run(some))
        return float(np.log(squares[counts > 0] + 1e-12).sum())

    # On a bound, the optimiser's steps are short.
    best = np.array([max(one.encode(one.nominal), 0.3 * (one.low == 0)) for one in parameters])
    lowest = cost(best)
    for kind in ("gain", "latency", *_FACTORS):
        for trial in list(_trials(parameters, best, kind)):
            # It must be clearly better, since the prior pulls only weakly back.
            if (found := cost(trial)) < lowest - 0.05:
                best, lowest = trial, found
    return best


def refine(
    simulator: JointSimulator,
    parameters: Sequence[Parameter],
    windows: list[Stretch],
    x: Floats,
    budget: Round,
    exact: bool = False,
) -> tuple[Floats, Objective]:
    """One round. If `exact`, slopes use as short a time step as the budget allows."""
    low, high = np.array([(one.encode(one.low), one.encode(one.high)) for one in parameters]).T
    x = x.clip(low + 1e-6, high - 1e-6)
    apply(simulator, parameters, x)
    steps = (len(x) + 1) * duration(windows) / simulator.model.opt.timestep
    stride = longest_stride(simulator, evenly(windows, _FEWEST_WINDOWS))
    if exact:
        stride = min(stride, int(steps / budget.steps) + 1)
    share = budget.steps * stride / steps
    some = evenly(windows, max(int(share * len(windows)), _FEWEST_WINDOWS))
    objective = Objective(simulator, parameters, some, stride, x)
    # The optimiser's first trust region is as large as its start, or 1 if that is zero.
    result = least_squares(
        lambda change: objective.residuals(x + change),
        np.zeros(len(x)),
        lambda change: objective.jacobian(x + change),
        bounds=(low - x, high - x),
        ftol=1e-4,
        xtol=1e-4,
        max_nfev=min(int(budget.trials * max(share, 1)), _MOST_TRIALS),
    )
    return x + result.x, objective


def settle_creep(
    simulator: JointSimulator, parameters: Sequence[Parameter], runs: Sequence[Stretch], x: Floats
) -> Floats:
    """MuJoCo's friction lets a joint creep under load, too slowly for a window to show."""
    place = [one.kind for one in parameters].index("creep")
    firm, costs = x.copy(), []
    firm[place] = parameters[place].encode(parameters[place].low)
    for trial in (x, firm):
        apply(simulator, parameters, trial)
        costs.append(squared_errors(runs, simulator.run(runs))[0].sum())
    return firm if costs[1] < 0.95 * costs[0] else x


def longest_stride(simulator: JointSimulator, windows: list[Stretch]) -> int:
    """The longest time step, in the model's own, that gives nearly the same motion."""
    stride = int(min(_COARSEST_S, period_of(windows)) / simulator.model.opt.timestep + 1e-6)
    fine = simulator.run(windows)
    motion = np.concatenate([one - one.mean(axis=0) for one in fine]).std()
    error = np.concatenate([(a - w.states) * w.usable for a, w in zip(fine, windows, strict=True)])
    while stride > 1:
        change = np.concatenate(simulator.run(windows, stride)) - np.concatenate(fine)
        if np.sqrt(np.mean(change**2)) < max(0.05 * motion, 0.5 * error.std()):
            break
        stride //= 2
    return max(stride, 1)


def _trials(parameters: Sequence[Parameter], x: Floats, kind: str) -> Iterator[Floats]:
    if kind == "latency":
        place = [one.kind for one in parameters].index(kind)
        for seconds in (0.02, 0.04, 0.08, 0.14, 0.22, 0.35):
            yield np.where(np.arange(len(x)) == place, parameters[place].encode(seconds), x)
        return
    # The root keeps a servo's damping ratio.
    powers = {kind: 1.0} | ({"speed_gain": 0.5} if kind == "gain" else {})
    for factor in _FACTORS[kind]:
        yield np.array(
            [
                one.encode(one.decode(now) * factor ** (powers.get(one.kind, 0) * (one.spread > 1)))
                for one, now in zip(parameters, x, strict=True)
            ]
        )
