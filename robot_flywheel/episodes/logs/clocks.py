"""Putting a bag's messages on one clock.

A header's stamp says when a value was measured, and the log time only when the recorder got it.
But a message may have no stamp, or one from a simulator's or another computer's clock.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from robot_flywheel.episodes.episode import Ints

MAX_DELAY_NS = 2 * 10**9
"""Stamps that are always further than this from the log times are from another clock."""


class Times(NamedTuple):
    """One column's, in nanoseconds and in the order logged. A stamp of 0 is none."""

    logged: Ints
    stamps: Ints

    def stamped(self) -> "Times":
        return Times(self.logged[self.stamps != 0], self.stamps[self.stamps != 0])

    def advances(self) -> bool:
        """Stamps that stand still, or that start again as after a simulator's reset, do not."""
        steps = np.diff(stamps := self.stamped().stamps)
        if len(stamps) < 2:
            return bool(len(stamps))
        return bool(steps.min() >= -MAX_DELAY_NS and np.mean(steps != 0) >= 0.5)

    def at(self, logged: Ints) -> Ints:
        """What its stamps read at these log times."""
        known = self.stamped()
        ahead, zero = known.stamps - known.logged, known.logged[0]
        drift = np.interp(logged - zero, known.logged - zero, ahead - ahead[0])
        return logged + ahead[0] + np.round(drift).astype(np.int64)


class OneClock(NamedTuple):
    times: dict[str, Ints]
    """Each column's. They read about what the recorder's clock did when the bag began."""
    shifted: list[str]
    """Columns whose stamps are from another clock than the rest, and were moved onto it."""
    unused: list[str]
    """Columns whose stamps could not be used."""


def on_one_clock(columns: Mapping[str, Times], sensed: list[str]) -> OneClock:
    """The clock is that of the first of the `sensed` columns that has usable stamps."""
    usable = {column for column, times in columns.items() if times.advances()}
    lead = next((columns[c] for c in sensed if c in usable and len(columns[c].logged) > 1), None)
    if lead and abs(_delay(*lead.stamped())) <= MAX_DELAY_NS:
        lead = None  # it is the recorder's own
    start = int(lead.stamped().stamps[0] - lead.stamped().logged[0]) if lead else 0

    result = OneClock({}, [], [])
    for column, times in columns.items():
        placed = received = lead.at(times.logged) if lead else times.logged
        if column in usable:
            own = np.where(times.stamps != 0, times.stamps, times.at(times.logged))
            if abs(delay := _delay(received, own)) <= MAX_DELAY_NS:
                placed = own
            elif np.ptp(received - own) <= MAX_DELAY_NS:
                placed = own + delay
                result.shifted.append(column)
        if placed is received and times.stamps.any():
            result.unused.append(column)
        result.times[column] = placed - start
    return result


def _delay(received: Ints, stamps: Ints) -> int:
    """That of the promptest messages, but for a few that may be stamped wrongly."""
    delays = np.sort(received - stamps)
    return int(delays[len(delays) // 20])
