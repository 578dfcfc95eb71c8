"""From many episodes to the range that their values are drawn from."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from robot_flywheel.calibration.record import End, Measured
from robot_flywheel.episodes.episode import Floats, Ints
from robot_flywheel.sim.cell import LATENCY
from robot_flywheel.sim.scenes import Range

_POINTS, _LATER_STEPS = 65, 4
_ODD_SHARES = (0.02, 0.08, 0.25)
"""Some episodes, such as those with an oily part, lie outside any range. How many is not known."""
_TRUST, _MISLED = 0.5, 0.1
"""A replay has no feedback, and can fail where the robot did not. So none counts for much."""
_LOOSE = 0.2
"""An end is undetermined if its interval spans more of the axis than this."""
_LEVELS = (0.05, 0.5, 0.95)
_TRIMMED, _RESAMPLES, _ENOUGH = 0.05, 400, 32


class Axis(NamedTuple):
    """The values that a hidden range is searched among."""

    values: Floats
    whole: bool = False
    """Whether nothing lies between two values."""

    @classmethod
    def around(cls, name: str, trained: Range) -> "Axis":
        """A positive range is searched from a quarter to twice itself, in equal ratios."""
        low, high = trained
        if name == LATENCY:
            return cls(np.arange(math.ceil(high) + _LATER_STEPS + 1.0), whole=True)
        if low > 0:
            return cls(np.geomspace(low / 4, 2 * high, _POINTS))
        margin = 1.5 * (high - low)
        return cls(np.linspace(low - margin if low else 0, high + margin, _POINTS))

    def place(self, values: Floats | Range | float) -> Floats:
        return np.asarray(np.interp(values, self.values, np.arange(len(self.values))))

    def nearest(self, values: Floats | Range | float) -> Ints:
        return np.rint(self.place(values)).astype(int)

    def at(self, place: float) -> float:
        return float(np.interp(place, np.arange(len(self.values)), self.values))


def hidden_range(
    axis: Axis, likelihood: Floats, trained: Range, earlier: Measured | None, drift: float
) -> Measured:
    """The posterior of both ends, for values spread evenly between them.

    What an earlier cycle determined is the prior, loosened by `drift`. So a range stays known
    through a quarter in which nothing slips, with an interval that grows.
    """
    size = len(axis.values)
    if not axis.whole:
        likelihood = likelihood**_TRUST
        likelihood = likelihood + _MISLED * likelihood.max(axis=1, keepdims=True)
    low, high = np.triu_indices(size)
    sums = np.pad(likelihood.cumsum(axis=1), ((0, 0), (1, 0)))
    inside = (sums[:, high + 1] - sums[:, low]).clip(0) / (high - low + 1)
    anywhere = likelihood.mean(axis=1, keepdims=True)
    by_share = [np.log((1 - odd) * inside + odd * anywhere).sum(axis=0) for odd in _ODD_SHARES]
    logs = logsumexp(by_share, axis=0)
    before = (earlier.low, earlier.high) if earlier else (None, None)
    for places, usual, known in zip((low, high), trained, before, strict=True):
        logs += _log_prior(axis, usual, known, drift)[places]
    mass = np.exp(logs - logsumexp(logs))
    ends = [_end(axis, np.bincount(places, mass, size).astype(float)) for places in (low, high)]
    return Measured(low=ends[0], high=ends[1])


def _log_prior(axis: Axis, usual: float, known: End | None, drift: float) -> Floats:
    """Heavy-tailed, so that new pads or a new firmware can overrule it."""
    places = np.arange(len(axis.values))
    if known is None or not known.determined:
        return -2 * np.log1p(np.square((places - axis.place(usual)) / len(places)))
    doubt = np.ptp(axis.place(known.interval)) / 3.3
    moved = np.ptp(axis.place((known.value * (1 - drift), known.value * (1 + drift)))) / 2
    scale = max(np.hypot(doubt, moved), 0.5)
    return -2.5 * np.log1p(np.square((places - axis.place(known.value)) / scale) / 4)


def _end(axis: Axis, mass: Floats) -> End:
    low, middle, high = np.searchsorted(mass.cumsum(), _LEVELS).tolist()
    # No replay is exact, and many episodes would otherwise claim more than the grid can show.
    slack = 0 if axis.whole else 1
    return End(
        value=axis.at(middle),
        interval=(axis.at(low - slack), axis.at(high + slack)),
        determined=high - low <= (0 if axis.whole else _LOOSE * len(mass)),
        or_beyond=high == len(mass) - 1 or (low == 0 and axis.values[0] != 0),
    )


def only_outside(measured: Measured, trained: Range) -> Measured:
    """Values that mimic one another can be shown to be off, but not that their range is narrow."""
    low, high = measured.low, measured.high
    return Measured(
        low=low.but(determined=low.determined and low.interval[1] < trained[0]),
        high=high.but(determined=high.determined and high.interval[0] > trained[1]),
    )


def without_outliers(values: Floats) -> Floats:
    """Inside Tukey's fences."""
    first, third = np.quantile(values, (0.25, 0.75))
    reach = 1.5 * (third - first)
    return values[(values >= first - reach) & (values <= third + reach)]


def shown_range(values: Floats, trained: Range, seed: int) -> Measured:
    """Of values that were read. The ends are carried on from quantiles, which noise moves less."""
    samples = np.vstack(
        [values, np.random.default_rng(seed).choice(values, (_RESAMPLES, len(values)))]
    )
    low, high = np.quantile(samples, (_TRIMMED, 1 - _TRIMMED), axis=1)
    beyond = (high - low) * _TRIMMED / (1 - 2 * _TRIMMED)
    least = max(values.min() / 2, 0) if trained[0] >= 0 else -np.inf
    ends = [
        End(
            value=end[0],
            interval=tuple(np.quantile(end[1:], _LEVELS[::2])),
            determined=len(values) >= _ENOUGH,
        )
        for end in np.maximum([low - beyond, high + beyond], least)
    ]
    return Measured(low=ends[0], high=ends[1])


def around(span: Range, spread: float, whole: bool = False) -> Range:
    """`spread` times as wide. Whole values get equal shares, and what is positive stays so."""
    low, high = np.rint(span).tolist() if whole else span
    middle, half = (low + high) / 2, (high - low) / 2
    half = (half + 0.49) * min(spread, 1) if whole else half * spread
    return max(middle - half, low / 2 * (not whole)) if low >= 0 else middle - half, middle + half
