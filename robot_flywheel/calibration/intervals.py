"""How well the logs determine each parameter."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import t

from robot_flywheel.calibration.model import is_hinge
from robot_flywheel.calibration.objective import Objective
from robot_flywheel.calibration.record import Estimate
from robot_flywheel.episodes.episode import Floats

LEVEL = 0.9
_DETERMINED = 0.2
"""The largest standard deviation of a parameter's logarithm: an interval of about a third."""


def covariance(objective: Objective, x: Floats) -> Floats:
    """The larger of the posterior's and a jackknife's over blocks of neighbouring windows.

    The jackknife assumes nothing about errors within a block, so it allows for autocorrelation
    and for physics that the model lacks.
    """
    slopes, errors = (
        objective.whitened(objective.slopes(x)),
        objective.whitened(objective.errors(x)),
    )
    blocks = np.array_split(np.arange(len(errors)), min(len(errors), 24))
    curvatures = np.array([sum(slopes[i].T @ slopes[i] for i in block) for block in blocks])
    pulls = np.array([sum(slopes[i].T @ errors[i] for i in block) for block in blocks])
    prior = np.diag(objective.spread**-2.0)
    total = curvatures.sum(axis=0) + prior
    posterior = np.linalg.inv(total)
    shifts = np.linalg.solve(total - curvatures, (pulls - pulls.mean(axis=0))[..., None])[..., 0]
    jackknife = shifts.T @ shifts + posterior @ prior @ posterior
    variances = np.diag(jackknife).clip(np.diag(posterior), objective.spread**2)
    scale = np.sqrt(variances / np.diag(posterior))
    return posterior * np.outer(scale, scale)


def with_whole_latency(objective: Objective, x: Floats, spread: Floats) -> Floats:
    """Latency at whole rows if the logs allow that, or else at whole steps of physics.

    What is correlated with it moves along.
    """
    place = [one.kind for one in objective.parameters].index("latency")
    latency, step = objective.parameters[place], objective.simulator.model.opt.timestep
    near = max(3 * np.sqrt(spread[place, place]), latency.encode(step / 2))
    rows = round(x[place]) if abs(round(x[place]) - x[place]) <= near else x[place]
    whole = latency.encode(round(latency.decode(rows) / step) * step)
    change = whole - x[place]
    jacobian = objective.jacobian(x)
    along = np.linalg.inv(jacobian.T @ jacobian)[place]
    moved = x + along / along[place] * change
    moved[place] = whole
    return moved


def estimates(
    objective: Objective, x: Floats, fitted: Floats, spread: Floats, joints: Sequence[str]
) -> dict[str, Estimate]:
    """`fitted` is the optimum on the windows, and `x` is what became of it."""
    quantile = t.ppf((1 + LEVEL) / 2, max(min(len(objective.windows), 24) - 1, 1))
    found = {}
    for i, one in enumerate(objective.parameters):
        deviation = np.sqrt(spread[i, i])
        reach = quantile * deviation
        low, high = min(fitted[i] - reach, x[i]), max(fitted[i] + reach, x[i])
        found[one.name] = Estimate(
            value=_short(one.decode(x[i])),
            nominal=_short(one.nominal),
            interval=(_short(one.decode(low)), _short(one.decode(high))),
            unit=one.unit,
            identifiable=bool(deviation < min(_DETERMINED, one.spread / 2)),
        )
    variances = objective.noise_by_window(fitted)
    for column, joint in enumerate(objective.simulator.wiring.joints):
        if joint in joints and len(each := variances[:, column].compressed()) > 1:
            reach = quantile * each.std(ddof=1) / np.sqrt(len(each))
            low, value, high = np.sqrt((each.mean() + np.array([-reach, 0, reach])).clip(min=0))
            found[f"{joint}.noise"] = Estimate(
                value=_short(value),
                nominal=None,
                interval=(_short(low), _short(high)),
                unit="rad" if is_hinge(objective.simulator.model, joint) else "m",
                identifiable=bool(high < 2 * low),
            )
    return found


def _short(value: float) -> float:
    return float(f"{value:.6g}")
