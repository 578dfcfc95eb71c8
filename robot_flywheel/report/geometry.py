"""Where a report's marks go, in per cent of their chart, so that text keeps its size."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from robot_flywheel.calibration.gaps import Gap
from robot_flywheel.charts.plot import Plot
from robot_flywheel.episodes.channels import Channels
from robot_flywheel.episodes.episode import SIGHT, Episode, Floats
from robot_flywheel.report.content import Clip
from robot_flywheel.stats.rates import Rate

_MOST_POINTS = 160
_TRACED = 2
"""Of the observations, and as many of the actions."""


class Scale(NamedTuple):
    low: float
    high: float

    @classmethod
    def over(cls, *values: ArrayLike) -> "Scale":
        every = np.concatenate([np.ravel(one) for one in values]).astype(float)
        every = every[np.isfinite(every)]
        return cls(every.min(), every.max()) if every.size else cls(0, 0)

    def across(self, value: float) -> float:
        width = self.high - self.low
        return round(100 * (value - self.low) / width, 2) if width else 50

    def down(self, value: float) -> float:
        return round(100 - self.across(value), 2)


def success_scale(rates: Iterable[Rate | None]) -> tuple[Scale, list[float]]:
    """Up to 100%, with its ticks."""
    lowest = min((rate.low for rate in rates if rate), default=0)
    step = 0.05 if lowest >= 0.8 else 0.1 if lowest >= 0.4 else 0.2
    ticks = [1 - step * down for down in range(max(math.ceil((1 - lowest) / step), 2) + 1)]
    return Scale(ticks[-1], 1), ticks


def line(x: ArrayLike, y: ArrayLike, across: Scale, down: Scale) -> str:
    """A polyline's points. A long series keeps each stretch's extremes, so no spike is lost."""
    xy = np.column_stack([x, y]).astype(float)
    xy = xy[np.isfinite(xy).all(axis=1)]
    if len(xy) > _MOST_POINTS:
        stretches = np.array_split(np.arange(len(xy)), _MOST_POINTS // 2)
        ends = [rows[pick(xy[rows, 1])] for rows in stretches for pick in (np.argmin, np.argmax)]
        xy = xy[sorted({0, *ends, len(xy) - 1})]
    return " ".join(f"{across.across(a):.1f},{down.down(b):.1f}" for a, b in xy.tolist())


class TestPath(NamedTuple):
    """The sequential test's path."""

    points: str
    start: float
    decides: float
    pairs: int


def course(plot: Plot) -> TestPath:
    better, decides = plot.series[0], plot.levels["decides"]
    down = Scale.over(better.y, [0, 1.15 * decides])
    points = line(better.x, better.y, Scale.over(better.x), down)
    return TestPath(points, down.down(0), down.down(decides), len(better.x) - 1)


def bands(gap: Gap) -> list[tuple[float, float]]:
    """The left end and width of the trained range, and of the measured one."""
    spans = [gap.trained, gap.measured.over(gap.trained) if gap.measured else gap.trained]
    scale = Scale.over(spans)
    return [(scale.across(low), scale.across(high) - scale.across(low)) for low, high in spans]


class Trace(NamedTuple):
    name: str
    unit: str
    scale: Scale
    points: str
    rival: str


class Traces(NamedTuple):
    rows: list[Trace]
    seconds: float
    onset: float | None
    driven: list[tuple[float, float]]
    """The left end and width of each stretch in which a person drove."""


def traces(clips: Sequence[Clip], channels: Channels) -> list[Traces]:
    """The same few signals of each clip, on the same scales."""
    sensed = {key: one for key, one in channels.observations.items() if key != SIGHT}
    signals = [
        (f"{key.removeprefix('observation.')} {name}", channel.units[at] if channel.units else "")
        for key, channel in (sensed | {"action": channels.action}).items()
        for at, name in enumerate(channel.names)
    ]
    values = {
        one: np.hstack([*(one.observations[key] for key in sensed), one.action])
        for clip in clips
        for one in (clip.episode, clip.rival)
        if one is not None
    }
    interest = _interest(*(values[clip.episode] for clip in (clips[0], clips[-1])))
    groups = np.split(np.arange(len(signals)), [len(signals) - len(channels.action.names)])
    chosen = [at for own in groups for at in sorted(own, key=lambda at: -interest[at])[:_TRACED]]
    time = Scale(0, max(map(len, values)) - 1)

    def trace(clip: Clip, at: int) -> Trace:
        (name, unit), scale = signals[at], Scale.over(*(one[:, at] for one in values.values()))
        own, rival = (
            "" if one is None else line(np.arange(len(one)), values[one][:, at], time, scale)
            for one in (clip.episode, clip.rival)
        )
        return Trace(name, "" if unit == "1" else unit, scale, own, rival)

    return [
        Traces(
            [trace(clip, at) for at in chosen],
            time.high / channels.fps,
            None if clip.onset is None else time.across(min(clip.onset, time.high)),
            _driven(clip.episode, time),
        )
        for clip in clips
    ]


def _interest(first: Floats, second: Floats) -> Floats:
    """For each signal, how far two episodes part for its spread, less what is only jitter."""
    first, second = np.nan_to_num(first), np.nan_to_num(second)
    shared, spread = min(len(first), len(second)), np.ptp(np.vstack([first, second]), axis=0)
    steps = np.abs(np.diff(first, axis=0, prepend=first[:1]))
    smooth = np.maximum(1 - 8 * np.median(steps, axis=0) / (spread + 1e-12), 0.01)
    apart = np.abs(first[:shared] - second[:shared]).mean(axis=0) / (spread + 1e-12)
    return smooth * (apart + 0.01) * steps.any(axis=0)


def _driven(episode: Episode, time: Scale) -> list[tuple[float, float]]:
    edges = np.flatnonzero(np.diff(episode.takeover, prepend=False, append=False))
    ends = [time.across(min(edge, time.high)) for edge in edges.tolist()]
    return [(start, stop - start) for start, stop in zip(ends[::2], ends[1::2], strict=True)]
