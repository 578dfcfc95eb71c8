"""An episode's channels as series to plot."""

import math
from typing import NamedTuple

import numpy as np

from robot_flywheel.episodes.channels import Channel, Channels
from robot_flywheel.episodes.episode import SIGHT, Episode, Floats, Ints
from robot_flywheel.labels.batch.item import Item

MAX_POINTS = 1000
"""A longer episode is plotted at this many evenly spaced frames."""


class Signal(NamedTuple):
    channel: str
    name: str
    unit: str


def signals_of(channels: Channels) -> list[Signal]:
    """In the order of the columns that `values_of` gives. Image features tell a person nothing."""
    return [
        Signal(key.removeprefix("observation."), name, _shown(channel, i))
        for key, channel in channels.named.items()
        if key != SIGHT
        for i, name in enumerate(channel.names)
    ]


def values_of(episode: Episode, channels: Channels) -> Floats:
    """(T, signals)."""
    arrays = [episode.observations[key] for key in channels.observations if key != SIGHT]
    return np.hstack([*arrays, episode.action]).astype(float)


def plotted_frames(count: int) -> Ints:
    return np.linspace(0, count - 1, min(count, MAX_POINTS)).round().astype(int)


def sampled(item: Item, channels: Channels) -> tuple[Ints, Floats]:
    """The (P,) frames to plot, and their (P, signals) values: NaN if the item has none."""
    frames = plotted_frames(item.frames)
    if item.signals is None:
        return frames, np.full((len(frames), len(signals_of(channels))), np.nan)
    return frames, values_of(item.signals, channels)[frames]


def rounded(values: Floats) -> list[float | None]:
    """To about four digits of the series' span, which keeps a task small. JSON has no NaN."""
    finite = values[np.isfinite(values)]
    span = (np.ptp(finite) or abs(finite[0])) if finite.size else 0
    digits = 3 - math.floor(math.log10(span or 1))
    return [value if math.isfinite(value) else None for value in values.round(digits).tolist()]


def _shown(channel: Channel, element: int) -> str:
    """The unit of a pure number is 1, which after a value would read as another value."""
    unit = channel.units[element] if channel.units else ""
    return "" if unit == "1" else unit
