"""How well success in simulation predicts real success, across policies."""

import numpy as np
from numpy.typing import ArrayLike

MIN_POLICIES = 4
"""With fewer, a correlation has no interval."""


def correlation(real: ArrayLike, simulated: ArrayLike) -> float | None:
    """Pearson's r between success rates, (N,). None if either does not vary."""
    rates = np.array([real, simulated], float)
    if not rates.size or not np.ptp(rates, axis=1).all():
        return None
    return float(np.corrcoef(rates)[0, 1])


def mmrv(real: ArrayLike, simulated: ArrayLike) -> float | None:
    """Mean maximum rank violation (Li et al. 2024, SIMPLER) of success rates, (N,).

    For each policy, the largest real gap to any policy that simulation ranks the other way; then
    the mean. 0 is a perfect ranking. None with fewer than two policies.
    """
    site, sim = np.array([real, simulated], float)
    if len(site) < 2:
        return None
    misranked = (site[:, None] < site) != (sim[:, None] < sim)
    return float((np.abs(site[:, None] - site) * misranked).max(axis=1).mean())


def correlation_interval(r: float, n: int) -> tuple[float, float]:
    """Fisher's 95% interval for a correlation between `n` pairs. It needs four or more."""
    centre, reach = np.arctanh(np.clip(r, -1 + 1e-12, 1 - 1e-12)), 1.959964 / np.sqrt(n - 3)
    return float(np.tanh(centre - reach)), float(np.tanh(centre + reach))
