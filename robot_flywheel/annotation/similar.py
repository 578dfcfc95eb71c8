"""More scenes to correct when failures are too few: those most like a failure's."""

import json

import numpy as np
import pandas as pd

from robot_flywheel.episodes.episode import Floats, Mask
from robot_flywheel.triage.spread import centre_and_scale

_MOST_FAILURES = 200


def like_failures(
    rows: pd.DataFrame, starts: list[Floats], failed: Mask, free: Mask, places: int
) -> list[tuple[str, str]]:
    """Up to `places` of the `free` episodes, each with the failure that it resembles.

    `starts` has (N, n) arrays that describe each first frame, such as its readings and its picture.
    Within a task, the nearest differs in the fewest conditions, and then least in those. Failures
    take turns, so that a rare kind has its share.
    """
    stated = pd.DataFrame([json.loads(one) for one in rows["conditions"]], index=rows.index)
    conditions = [pd.factorize(stated[name])[0] for name in stated]
    tasks, scaled = pd.factorize(rows["task"])[0], [_scaled(one) for one in starts if one.size]
    queues = {}
    for failure in np.flatnonzero(failed)[:_MOST_FAILURES]:
        among = np.flatnonzero(free & (tasks == tasks[failure]))
        differing, distance = np.zeros((2, len(among)))
        for codes in conditions:
            differing += codes[among] != codes[failure]
        for values in scaled:
            distance += np.square(values[among] - values[failure]).mean(axis=1)
        queues[failure] = iter(among[np.lexsort((distance, differing))])
    chosen: dict[int, int] = {}
    while queues and len(chosen) < places:
        for failure, queue in list(queues.items())[: places - len(chosen)]:
            if (row := next((row for row in queue if row not in chosen), None)) is None:
                del queues[failure]
            else:
                chosen[row] = failure
    return [(rows.index[row], rows.index[failure]) for row, failure in chosen.items()]


def _scaled(values: Floats) -> Floats:
    centre, scale = centre_and_scale(values)
    offsets = (values - centre) / np.where(scale > 0, scale, 1)
    return np.arcsinh(np.nan_to_num(offsets, posinf=0, neginf=0))
