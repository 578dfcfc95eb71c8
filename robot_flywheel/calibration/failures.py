"""Finding, for a labelled failure, a scene in which the simulator fails in the same way."""

from collections.abc import Mapping

import numpy as np

from robot_flywheel.calibration.fit_ranges import FittedRanges
from robot_flywheel.calibration.ranges import Axis
from robot_flywheel.calibration.record import Failure
from robot_flywheel.episodes.episode import Floats
from robot_flywheel.sim.scenes import Range

_ODD_SHARE = 0.1
_LIKE_THE_REAL = 5.0
"""A replay explains a failure only if its misfit is within this many times an ordinary one."""


def reproduce(found: FittedRanges, ranges: Mapping[str, Range]) -> list[Failure]:
    """Those that can be. The rest have a cause that the cell cannot express."""
    replays, trained = found.replays, found.replays.cell.ranges
    hidden = {
        name: _likeliest(
            Axis.around(name, trained[name]), likelihood, ranges.get(name, trained[name])
        )
        for name, likelihood in found.evidence.likelihood.items()
    }
    rows = list(range(len(replays)))
    ran = replays(rows, hidden)
    misfits = np.array(list(map(replays.misfit, rows, ran)))
    limit = _LIKE_THE_REAL * np.median(misfits[[not one.mode for one in replays.logged]])
    values = replays.reader.values([one.episode for one in replays.logged], hidden)
    return [
        Failure(
            episode=one.episode.id,
            mode=one.mode,
            conditions=one.conditions,
            values={name: column[row] for name, column in values.items()},
        )
        for row, one in enumerate(replays.logged)
        if one.mode and not replays.contradicts(row, ran[row]) and misfits[row] <= limit
    ]


def _likeliest(axis: Axis, likelihood: Floats, usual: Range) -> Floats:
    """Each episode's posterior median, when most values lie in `usual` and the rest near it."""
    places, (low, high) = np.arange(len(axis.values)), axis.nearest(usual)
    outside = np.maximum(np.maximum(low - places, places - high), 0)
    near = np.exp(-3 * outside / len(places))
    prior = (1 - _ODD_SHARE) * (outside == 0) / (high - low + 1) + _ODD_SHARE * near / near.sum()
    mass = (likelihood * prior).cumsum(axis=1)
    return axis.values[(mass < mass[:, -1:] / 2).sum(axis=1)]
