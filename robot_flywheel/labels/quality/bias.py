"""Finding an operator whose corrections are biased.

Noise in corrections averages out in training. A bias, such as gripping too hard, is learned.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import ttest_ind_from_stats

from robot_flywheel.episodes.episode import Floats

_FALSE_ALARMS = 0.05
"""The chance of any finding at all among operators who are alike."""
_MIN_BIAS = 0.25
"""The smallest bias to report, in standard deviations of the action."""
_FEWEST_CORRECTIONS = 5


class Bias(NamedTuple):
    operator: str | None
    """None when two operators differ, and there is no third to say which is right."""
    message: str


def operator_bias(residuals: Floats, operators: Sequence[str], names: Sequence[str]) -> list[Bias]:
    """Compare each operator with the others on each action, by Welch's test with Bonferroni's rule.

    `residuals` is (N corrections, A actions): each correction's mean signed difference from a
    reference policy's action, in standard deviations of that action. What all operators share is
    the policy's fault, so only differences count. Those with under five corrections are left out.
    """
    finite = np.isfinite(residuals).all(axis=1)
    who = np.array(operators, dtype=str)
    rows = {name: residuals[finite & (who == name)] for name in sorted(set(operators))}
    rows = {name: own for name, own in rows.items() if len(own) >= _FEWEST_CORRECTIONS}
    if len(rows) < 2:
        return []
    level = _FALSE_ALARMS / (len(names) * (len(rows) if len(rows) > 2 else 1))
    found = []
    for action, name in enumerate(names):
        left = {operator: own[:, action] for operator, own in rows.items()}
        # A biased operator makes the others seem biased, so each one found is removed.
        while len(left) > 1 and (bias := _furthest(left, level)):
            operator, size = bias
            gap = f"{abs(size):.2f} standard deviations {'higher' if size > 0 else 'lower'}"
            del left[operator]
            if len(left) > 1:
                message = (
                    f"{operator} sets {name} {gap} than the other operators do, "
                    f"over {len(rows[operator])} corrections."
                )
                found.append(Bias(operator, message))
            else:
                message = (
                    f"{operator} sets {name} {gap} than {next(iter(left))} does. With only two "
                    "to compare, neither can be blamed: have an expert look at both."
                )
                found.append(Bias(None, message))
    return found


def _furthest(values: dict[str, Floats], level: float) -> tuple[str, float] | None:
    """The operator furthest from the median operator, if they differ enough from the rest."""
    means = {operator: float(own.mean()) for operator, own in values.items()}
    middle = float(np.median(list(means.values())))
    for operator in sorted(means, key=lambda name: -abs(means[name] - middle)):
        own = values[operator]
        others = np.concatenate([rest for name, rest in values.items() if name != operator])
        size = float(own.mean() - others.mean())
        apart = len(values) == 2 or abs(means[operator] - middle) >= _MIN_BIAS
        if apart and abs(size) >= _MIN_BIAS and _p_value(own, others) < level:
            return operator, size
    return None


def _p_value(own: Floats, others: Floats) -> float:
    # The floor keeps the test defined for an action that someone always sets alike.
    summaries = [(part.mean(), max(part.std(ddof=1), 1e-9), len(part)) for part in (own, others)]
    return float(ttest_ind_from_stats(*summaries[0], *summaries[1], equal_var=False).pvalue)
