"""Pairs of production episodes, so that the trials' test can go on through a canary."""

from bisect import bisect_left
from collections.abc import Collection, Iterator, Mapping

import numpy as np
import pandas as pd

from robot_flywheel.episodes.episode import Floats, Mask


def pair_up(
    table: pd.DataFrame,
    success: Mapping[str, bool],
    candidate: str,
    incumbent: str,
    used: Collection[str],
) -> list[tuple[str, str]]:
    """New (candidate episode, incumbent episode) pairs from the catalogue, in time order.

    `table` is indexed by episode id, in order of arrival. A pair shares a robot and a day, which
    cancels what differs between them. `success` only says which episodes have an outcome: a
    pairing that looked at the outcomes would void the test.
    """
    available = set(success).difference(used)
    rows = table[
        table["canary"].eq(True)
        & table["purpose"].eq("production")
        & table["release"].isin([candidate, incumbent])
        & np.array([episode in available for episode in table.index], bool)
    ]
    rows = rows.assign(started_at=pd.to_datetime(rows["started_at"], utc=True, format="ISO8601"))
    rows = rows.sort_values("started_at" if _all_timed(rows) else "day", kind="stable")

    partners: dict[str, str] = {}
    for _, group in rows.groupby(["robot", "day"], dropna=False, observed=True):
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
