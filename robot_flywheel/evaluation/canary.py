"""Pairs of production episodes, so that the trials' test can go on through a canary."""

from bisect import bisect_left
from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd

from robot_flywheel.episodes.episode import Floats, Mask
from robot_flywheel.evaluation.slices import condition_of, slices_of
from robot_flywheel.outcomes.success import results_reached


def pair_up(
    table: pd.DataFrame,
    checked: Collection[str],
    candidate: str,
    incumbent: str,
    used: Collection[str],
    conditions: Collection[str] = (),
) -> list[tuple[str, str]]:
    """New (candidate episode, incumbent episode) pairs from the catalogue, in time order.

    `table` is indexed by episode id, in order of arrival. A pair shares a robot, a day, a shift
    and the named `conditions`, which cancels what differs between them.

    `checked` have an end-of-line result. An earlier episode of the same robot that has none
    is paired like any other: a dropped part may never reach the end of the line, and leaving such
    attempts out would flatter whichever release drops more.
    """
    rows = table[
        table["canary"].eq(True)
        & table["purpose"].eq("production")
        & table["release"].isin([candidate, incumbent])
    ]
    rows = rows.assign(started_at=pd.to_datetime(rows["started_at"], utc=True, format="ISO8601"))
    rows = rows.sort_values("started_at" if _all_timed(rows) else "day", kind="stable")
    rows = rows[results_reached(rows, checked) & ~rows.index.isin(used)]
    shared = {"robot", "shift", *conditions}
    strata = [
        str(sorted(name for name in slices if condition_of(name) in shared))
        for slices in slices_of(rows).values()
    ]
    rows = rows.assign(stratum=strata)

    partners: dict[str, str] = {}
    for _, group in rows.groupby(["stratum", "day"], dropna=False, observed=True):
        ids, ran_candidate = group.index.tolist(), group["release"].eq(candidate).to_numpy(bool)
        partners.update((ids[a], ids[b]) for a, b in _nearest(_clock(group), ran_candidate))
    return [(episode, partners[episode]) for episode in rows.index if episode in partners]


def _all_timed(rows: pd.DataFrame) -> bool:
    return bool(rows["started_at"].notna().all())


def _clock(rows: pd.DataFrame) -> Floats:
    """(N,) seconds from the first start, or places in the order of arrival if any is untimed."""
    if _all_timed(rows):
        return (rows["started_at"] - rows["started_at"].min()).dt.total_seconds().to_numpy()
    return np.arange(len(rows), dtype=float)


def _nearest(clock: Floats, ran_candidate: Mask) -> Iterator[tuple[int, int]]:
    """Each candidate row, earliest first, with the nearest incumbent row that is still free."""
    order = np.argsort(clock, kind="stable")
    times = clock.tolist()
    free = order[~ran_candidate[order]].tolist()
    for row in order[ran_candidate[order]].tolist():
        if not free:
            return
        now = times[row]
        at = bisect_left(free, now, key=times.__getitem__)
        if at == len(free) or (at > 0 and now - times[free[at - 1]] <= times[free[at]] - now):
            at -= 1
        yield row, free.pop(at)
