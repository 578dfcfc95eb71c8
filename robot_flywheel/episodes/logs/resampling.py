"""Frames at a steady rate, from columns that each have their own times."""

from typing import NamedTuple

import numpy as np

from robot_flywheel.episodes.episode import Floats, Ints
from robot_flywheel.episodes.integrity import STALE_PERIODS, Finding
from robot_flywheel.episodes.logs.cells import from_clock
from robot_flywheel.episodes.logs.layout import Layout, Log, check_values
from robot_flywheel.errors import InputError

_LATE_START_S = 1.0


class Series(NamedTuple):
    ns: Ints
    """In order. Empty for a topic that was silent."""
    values: np.ndarray
    holds: bool = True
    """Whether a value stays until the next. False for a message with no fields."""


def resample(series: dict[str, Series], layout: Layout, fps: float, where: str) -> Log:
    """Each frame has the latest values at its time, with no interpolation.

    Frames run from when every channel has a value until the last observation.
    """
    latest_to_start = last_to_begin(series, layout)
    first = series[latest_to_start].ns[0]
    last = max(series[column].ns[-1] for column in layout.sensed)
    if last <= first:
        raise InputError(f"{where}: its observations end before all of its channels have begun.")
    frames = int((last - first) / 1e9 * fps + 1e-6) + 1
    check_values(frames, len(layout.numeric), where)
    ticks = np.arange(frames) / fps

    def latest_values(column: str, before: float | str) -> np.ndarray:
        latest = np.searchsorted((series[column].ns - first) / 1e9, ticks + 1e-6, side="right")
        values = series[column].values.astype(type(before))
        return np.concatenate([[before], values])[latest]

    numbers, sensed = {}, set(layout.sensed)
    for column in layout.numeric:
        times, values = (series[column].ns - first) / 1e9, series[column].values
        if values.dtype.kind == "U":
            raise InputError(f"{where}: {column} holds text. Map a field of numbers.")
        sampled, on = latest_values(column, np.nan), values > 0
        # A topic that is only ever true marks an event with each message.
        rises = times[on if on.all() else on & ~np.append(False, on[:-1])]
        if column == layout.signals.get("marker"):
            sampled = _pulses(ticks, rises)
        elif column == layout.signals.get("success"):
            # Held, it would run on into the next attempt. It may come after the last observation.
            said = np.minimum(times[on & (times > -1e-6)], ticks[-1])
            sampled = _pulses(ticks, said - 1 / fps + 2e-6)
        elif column == layout.signals.get("takeover"):
            # One that falls between two frames is a takeover too.
            brief = _pulses(ticks, rises[rises > -1e-6])
            sampled = np.fmax(sampled, brief) if series[column].holds else brief
        elif column in sensed and values.dtype != bool and len(times) > 1:
            patience = max(STALE_PERIODS * float(np.median(np.diff(times))), 1 / fps)
            latest = np.searchsorted(times, ticks + 1e-6, side="right") - 1
            sampled[ticks - times[latest] > patience] = np.nan
        numbers[column] = sampled
    texts = {column: latest_values(column, "") for column in layout.facts.values()}

    findings = []
    waited = (first - series[layout.sensed[0]].ns[0]) / 1e9
    if waited > _LATE_START_S:
        said_so = f"{where}: the first {waited:.3g} s are left out, until {latest_to_start} begins."
        findings.append(Finding(None, None, "outside_attempts", said_so, False))
    silent = frozenset(column for column, one in series.items() if not len(one.ns))
    zero = from_clock(np.array([first]), "ns")[1]
    return Log(layout, ticks, zero, numbers, texts, findings, silent)


def last_to_begin(series: dict[str, Series], layout: Layout) -> str:
    """The column whose first value starts the log."""
    return max(layout.elements, key=lambda column: series[column].ns[0])


def _pulses(ticks: Floats, times: Floats) -> Floats:
    """1 in the first frame at or after each time, so that none falls between frames."""
    return np.isin(np.arange(len(ticks)), np.searchsorted(ticks, times - 1e-6)).astype(float)
