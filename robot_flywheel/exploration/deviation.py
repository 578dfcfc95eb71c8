"""How large the perturbation of each element of the action is."""

from collections.abc import Sequence

import numpy as np

from robot_flywheel.episodes.channels import Channels
from robot_flywheel.episodes.episode import Episode, Floats

_FULL_SIZE_FROM = 0.25
"""The failure rate under which the perturbation shrinks."""
_TWO_VALUED = 0.98
"""The share of its variance that two levels explain. A Gaussian has 0.64, a sine 0.81, and a speed
that is at its limit until it stops short of the goal 0.96."""


def deviation_of(
    episodes: Sequence[Episode], channels: Channels, size: float, failure_rate: float
) -> Floats:
    """(n,) standard deviations in the action's units, from a release's unperturbed episodes.

    Each is `size` times the element's own standard deviation, and less for a release that seldom
    fails. An open-or-closed command gets none: an offset would do nothing to
    it, or drop the part.
    """
    driven = [one for one in episodes if np.count_nonzero(~one.takeover) > 1]
    if not driven:
        return np.zeros(len(channels.action.names))
    actions = np.concatenate([one.action[~one.takeover] for one in driven])
    continuous = [not _is_two_valued(element) for element in actions.T]
    shrinkage = min(np.sqrt(failure_rate / _FULL_SIZE_FROM), 1)
    return size * shrinkage * _spread(actions.astype(float), driven, channels) * continuous


def _spread(actions: Floats, episodes: Sequence[Episode], channels: Channels) -> Floats:
    """A target for an observation of its name moves the robot only by their difference."""
    spread, names = actions.std(axis=0), channels.action.names
    for key, channel in channels.observations.items():
        seen = np.concatenate([one.observations[key][~one.takeover] for one in episodes])
        for name in set(names) & set(channel.names):
            at, values = names.index(name), seen[:, channel.names.index(name)]
            spread[at] = min(spread[at], (actions[:, at] - values).std())
    return spread


def _is_two_valued(values: Floats) -> bool:
    """By Otsu's best split, since a network's imitation of a switch is never exact."""
    centred = np.sort(values.astype(float) - values.mean(dtype=float))
    below = np.arange(1, len(centred))
    between = centred.cumsum()[:-1] ** 2 / (below * below[::-1])
    return bool(between.max() >= _TWO_VALUED * centred.var())
