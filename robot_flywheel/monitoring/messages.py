"""Alarms in plain words: what changed, where, since when and by how much."""

from collections.abc import Sequence
from datetime import date

import numpy as np
import pandas as pd

from robot_flywheel.monitoring.probation import RECENT, Probation
from robot_flywheel.monitoring.readings import Readings
from robot_flywheel.monitoring.signals import Change
from robot_flywheel.state.alarms import Alarm, Kind

MAX_SIMILAR_ALARMS = 3
"""The most alarms of one kind and release that one check raises."""


def change_alarm(change: Change, readings: Readings, names: list[tuple[str, str]]) -> Alarm | None:
    """None if the values are constant: their ranks are random, and can raise a false alarm."""
    signal, rows = change.signal, readings.having(change.signal)
    rows = rows[rows["release"].eq(change.release)]
    rows = rows if change.robot is None else rows[rows["robot"].eq(change.robot)]
    ends = np.flatnonzero(rows["row"].isin([change.since, change.until]))
    if len(rows) < 2 or not len(ends):  # its results or origins were corrected since
        return None
    start = max(ends[0], 1)
    before, after = rows.iloc[:start].tail(RECENT), rows.iloc[start : max(ends[-1], start) + 1]
    was, now = (readings.values(signal, part)[:, change.number] for part in (before, after))
    old, new = float(was.mean()), float(now.mean())
    if np.ptp(np.concatenate([was, now]).astype(float)) == 0:
        return None
    if signal == "drift":
        name, unit = names[change.number]
        what = f"{name[0].upper()}{name[1:]} moved from {old:.4g} to {new:.4g} {unit}".strip()
        what += f" ({abs(new - old) / was.std():.1f} standard deviations)" if np.ptp(was) else ""
    elif signal == "success":
        what = f"Success went from {1 - old:.1%} to {1 - new:.1%}"
    else:
        what = f"Takeovers went from {old:.1%} to {new:.1%} of episodes"
    return _alarm(signal, after, what, f": {len(after):,} episodes against {len(before):,} before.")


def new_condition_alarm(name: str, values: Sequence[str], rows: pd.DataFrame) -> Alarm:
    verb = "is" if len(values) == 1 else "are"
    what = f"{name} is {_named([repr(one) for one in values])}, which {verb} new in production,"
    return _alarm("condition", rows, f"The {what}", f": {len(rows):,} episodes so far.")


def outdated_alarm(rows: pd.DataFrame, production: str) -> Alarm:
    fix = f": {len(rows):,} episodes. Production is {production}. Check that it reads releases/."
    return _alarm("release", rows, "The wrong release is running", fix)


def probation_alarm(probation: Probation, previous: str, rows: pd.DataFrame) -> Alarm:
    count = probation.results
    against = (
        f": {probation.successes / count:.1%} of {count:,} episodes, where {previous} had "
        f"{probation.expected / count:.1%} on the same robots and conditions."
    )
    return _alarm("fall", rows, "Success fell with the promotion,", against)


def condensed(alarms: Sequence[Alarm]) -> list[Alarm]:
    """Months of episodes can arrive at once, so many similar alarms are summarised as one."""
    alike: dict[tuple[Kind, str | None], list[Alarm]] = {}
    for alarm in alarms:
        alike.setdefault((alarm.kind, alarm.release), []).append(alarm)
    return [
        alarm
        for run in alike.values()
        for alarm in (run if len(run) <= MAX_SIMILAR_ALARMS else [run[0], _summary_alarm(run[1:])])
    ]


def _summary_alarm(alarms: Sequence[Alarm]) -> Alarm:
    robots, last = sorted({robot for one in alarms for robot in one.robots}), alarms[-1]
    count = f"{len(alarms):,} more {last.kind} alarms followed"
    where = f", on {_named(robots)}" if robots else ""
    return last.but(
        robots=robots,
        since=min((one.since for one in alarms if one.since), default=None),
        message=f"{count}{where}. The last: {last.message}",
    )


def _named(names: Sequence[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def _alarm(kind: Kind, rows: pd.DataFrame, what: str, rest: str) -> Alarm:
    robots, release = sorted(set(rows["robot"]) - {""}), rows["release"].iloc[-1]
    since: date | None = min(rows["day"].dropna(), default=None)
    parts = [what, robots and f"on {_named(robots)}", release and f"under {release}"]
    where = " ".join(str(part) for part in [*parts, since and f"since {since}"] if part)
    return Alarm(
        kind=kind, robots=robots, release=release or None, since=since, message=where + rest
    )
