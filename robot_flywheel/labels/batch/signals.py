"""An episode's channels as series to plot, and the page that plots them for a sheet's users."""

import math
from collections.abc import Iterator, Sequence
from html import escape
from typing import NamedTuple

import numpy as np

from robot_flywheel.episodes.channels import Channel, Channels
from robot_flywheel.episodes.episode import SIGHT, Floats, Ints
from robot_flywheel.labels.batch import marking
from robot_flywheel.labels.batch.item import Item

MAX_POINTS = 1000
"""A longer episode is plotted at this many evenly spaced frames."""

_HEAD = """\
<!doctype html><html lang="en"><meta charset="utf-8"><title>{title}</title>
<meta http-equiv="Content-Security-Policy" content="script-src '{scripts}'">
<style>
body {{ font: 14px system-ui, sans-serif; margin: 1.5em; color: #222; background: #fff }}
section {{ border-top: 1px solid #bbb; margin-top: 2em }}
video {{ max-width: 100% }}
.plots {{ display: grid; grid-template-columns: repeat(auto-fill, minmax(260px, 1fr)); gap: 14px }}
figure {{ margin: 0; font-size: 12px; overflow-wrap: anywhere }}
figure p {{ display: flex; justify-content: space-between; margin: 0; color: #555 }}
svg {{ width: 100%; height: 56px; display: block; border-left: 1px solid #ddd;
  background: linear-gradient(to left, #ddd 1px, #f7f7f7 1px) 0 0 / 25% }}
polyline {{ fill: none; stroke: #1f5fa8; stroke-width: 1.5; vector-effect: non-scaling-stroke }}
</style><h1>{title}</h1><p>The numbers under each plot are frames, counted from 0.</p>
"""


class Signal(NamedTuple):
    channel: str
    name: str
    unit: str


def signals_of(channels: Channels) -> list[Signal]:
    """In the order of the columns that `sampled` gives. Image features tell a person nothing."""
    return [
        Signal(key.removeprefix("observation."), name, _shown(channel, i))
        for key, channel in channels.named.items()
        if key != SIGHT
        for i, name in enumerate(channel.names)
    ]


def sampled(item: Item, channels: Channels) -> tuple[Ints, Floats]:
    """The (P,) frames to plot, and their (P, signals) values: NaN if the item has none."""
    frames = np.linspace(0, item.frames - 1, min(item.frames, MAX_POINTS)).round().astype(int)
    if item.signals is None:
        return frames, np.full((len(frames), len(signals_of(channels))), np.nan)
    arrays = [*(item.signals.observations[key] for key in channels.observations if key != SIGHT)]
    return frames, np.hstack([*arrays, item.signals.action])[frames].astype(float)


def rounded(values: Floats) -> list[float | None]:
    """To about four digits of the series' span, which keeps a task small. JSON has no NaN."""
    finite = values[np.isfinite(values)]
    span = (np.ptp(finite) or abs(finite[0])) if finite.size else 0
    digits = 3 - math.floor(math.log10(span or 1))
    return [value if math.isfinite(value) else None for value in values.round(digits).tolist()]


def page(batch: str, items: Sequence[Item], channels: Channels) -> bytes:
    """It loads nothing but the files beside it, and has a script only for marking pictures."""
    pictured = any(item.picture for item in items)
    scripts = marking.SCRIPT_SOURCE if pictured else "none"
    parts = [_HEAD.format(title=escape(f"Batch {batch}"), scripts=scripts)]
    for item in items:
        episode = escape(item.episode)
        task = f"<p>Task: <b>{escape(item.task)}</b></p>" if item.task else ""
        parts.append(
            f'<section id="{episode}"><h2>{episode}</h2>{task}'
            f"<p>{item.frames} frames at {channels.fps:g} a second. {escape(item.reason)}</p>"
        )
        if item.clip_file:
            parts.append(f'<video controls preload="none" src="{escape(item.clip_file)}"></video>')
        if item.picture:
            parts.append(marking.form(item))
        parts += ['<div class="plots">', *_figures(item, channels), "</div></section>"]
    if pictured:
        parts.append(marking.ENDING)
    return "\n".join([*parts, "</html>\n"]).encode()


def _figures(item: Item, channels: Channels) -> Iterator[str]:
    frames, values = sampled(item, channels)
    last = max(item.frames - 1, 1)
    ticks = "".join(f"<span>{round(last * quarter / 4)}</span>" for quarter in range(5))
    for signal, series in zip(signals_of(channels), values.T, strict=True):
        finite = np.isfinite(series)
        if not finite.any():
            continue
        low, high = series[finite].min(), series[finite].max()
        heights = 50 + 90 * ((low + high) / 2 - series[finite]) / ((high - low) or 1)
        points = np.column_stack([frames[finite], heights.round().astype(int)]).ravel().tolist()
        yield (
            f"<figure><figcaption>{escape(signal.channel)} <b>{escape(signal.name)}</b>: "
            f"{low:.3g} to {high:.3g} {escape(signal.unit)}</figcaption>"
            f'<svg viewBox="0 0 {last} 100" preserveAspectRatio="none">'
            f'<polyline points="{" ".join(map(str, points))}"/></svg><p>{ticks}</p></figure>'
        )


def _shown(channel: Channel, element: int) -> str:
    """The unit of a pure number is 1, which after a value would read as another value."""
    unit = channel.units[element] if channel.units else ""
    return "" if unit == "1" else unit
