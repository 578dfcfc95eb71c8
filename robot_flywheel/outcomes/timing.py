"""Which attempt a robot had begun at a given time."""

import re
from bisect import bisect_right
from collections import defaultdict
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple

from robot_flywheel.sheets.sheet import Row

LATE = timedelta(seconds=60)
"""How long after an attempt has ended its result may be stamped."""

_WITH_CLOCK = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d")


class Span(NamedTuple):
    start: datetime
    stop: datetime
    episode: str


class Timetable:
    """Each robot's attempts, in order of time."""

    def __init__(self, spans: list[tuple[str, Span]]) -> None:
        self._spans: dict[str, list[Span]] = defaultdict(list)
        for robot, span in sorted(spans):
            self._spans[robot].append(span)

    def at(self, robot: str, time: datetime) -> list[str]:
        """The attempt that `robot` began last, or one for each robot if `robot` is empty."""
        found = []
        for spans in [self._spans.get(robot, [])] if robot else self._spans.values():
            begun = bisect_right(spans, time, key=lambda span: span.start)
            if begun and time <= spans[begun - 1].stop + LATE:
                found.append(spans[begun - 1].episode)
        return found


def read_time(row: Row, column: str) -> datetime:
    """A time needs its zone and its seconds, or it could fall in another attempt."""
    text = row.text(column).strip("'\"").upper()
    with suppress(ValueError):
        if _WITH_CLOCK.match(text) and (time := datetime.fromisoformat(text)).tzinfo:
            return time
    raise row.error(
        column,
        f"{row.text(column)[:80]!r} is not a time with seconds and a zone. "
        "Write it like 2027-01-04T08:30:05+01:00.",
    )
