"""Success week by week, with a panel for each task."""

import math
import textwrap
from collections.abc import Mapping
from datetime import date, timedelta

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from robot_flywheel.charts.draw import COLOURS, png
from robot_flywheel.stats.rates import Rate

MOST_TASKS = 12
_ACROSS, _MOST_TICKS = 3, 5


def draw_weeks(tasks: Mapping[str, Mapping[str, Rate]], source: str) -> bytes:
    """Each task's rates are by their week's Monday. Only the first `MOST_TASKS` are drawn."""
    shown = list(tasks)[:MOST_TASKS]
    across = min(len(shown), _ACROSS)
    down = math.ceil(len(shown) / across)
    figure = Figure(
        figsize=(max(7.2, 3.4 * across), 0.9 + 2.5 * down), dpi=110, layout="constrained"
    )
    panels = figure.subplots(down, across, sharey=True, squeeze=False).ravel()
    every = sorted({date.fromisoformat(week) for task in shown for week in tasks[task]})
    span = (every[-1] - every[0]).days // 7 + 1
    ticks = [every[0] + timedelta(weeks=n) for n in range(0, span, math.ceil(span / _MOST_TICKS))]
    for axes, task in zip(panels, shown, strict=False):
        rates = tasks[task].values()
        axes.errorbar(
            [date.fromisoformat(week).toordinal() for week in tasks[task]],
            [one.value for one in rates],
            [[one.value - one.low for one in rates], [one.high - one.value for one in rates]],
            fmt="o-",
            capsize=3,
            c=COLOURS[0],
        )
        name = textwrap.shorten(task, 60, placeholder="...")
        title = f"{name} (n\xa0=\xa0{sum(one.n for one in rates):,})"
        axes.set_title(textwrap.fill(title, 38), loc="left", fontsize=10, parse_math=False)
        axes.set_xticks(
            [one.toordinal() for one in ticks], [f"{one.day} {one:%b}" for one in ticks]
        )
        axes.set(xlim=(every[0].toordinal() - 3, every[-1].toordinal() + 3), ylim=(-0.03, 1.03))
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="y", alpha=0.25)
    for axes in panels[len(shown) :]:
        axes.set_visible(False)
    part = f", in the busiest {len(shown)} of {len(tasks)} tasks" * (len(tasks) > len(shown))
    figure.suptitle(f"Success by week{part}", x=0.01, ha="left", fontweight="bold")
    figure.supxlabel(f"With 95% intervals, from {source}.", x=0.01, ha="left", fontsize=9)
    return png(panels[0])
