"""The chance that a plan of trials finds a gain, worked out exactly."""

from functools import partial

import numpy as np
from scipy.special import bdtrc

from robot_flywheel.stats.sequential import GATE_WEIGHTS, e_value_after

GAINS = (0.05, 0.1, 0.2)


def power(baseline: float, rate: float, pairs: int, alpha: float, paired: bool) -> float:
    """The probability that a candidate with this success `rate` is shown better within `pairs`.

    `baseline` is the incumbent's rate or, unpaired, the threshold. A pair's two outcomes are taken
    as independent. Sharing a scene makes them more alike, which adds power.
    """
    if paired:  # only a pair with exactly one success changes the e-value
        moves = rate * (1 - baseline) + baseline * (1 - rate)
        win = rate * (1 - baseline) / moves
        e_values = partial(e_value_after, odds=1, weights=GATE_WEIGHTS)
    else:
        moves, win, e_values = 1.0, rate, partial(e_value_after, odds=(1 - baseline) / baseline)
    undecided, needed, found = np.ones(1), 1, 0.0  # the chance of each count of wins
    for played in range(1, pairs + 1):
        undecided = np.convolve(undecided, [1 - win, win])
        while needed <= played and e_values(needed, played - needed) < -np.log10(alpha):
            needed += 1
        found += undecided[needed:].sum() * bdtrc(played - 1, pairs, moves)
        undecided = undecided[:needed]
    return float(found)


def power_statement(baseline: float, pairs: int, alpha: float, paired: bool) -> str:
    rival = f"an incumbent at {baseline:.0%}" if paired else f"the threshold of {baseline:.0%}"
    rates = [baseline + gain for gain in GAINS if baseline + gain < 1] or [(baseline + 1) / 2]
    chances = ", ".join(
        f"{min(power(baseline, rate, pairs, alpha, paired), 0.99):.0%} for one at {rate:.0%}"
        for rate in rates
    )
    return f"Against {rival}, the chance of showing a candidate better is {chances}."
