"""Drawing the charts that stages store as data."""

import io
import textwrap
import warnings
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from robot_flywheel.charts.plot import Plot, Series

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#777777")


def new_axes(title: str, x_label: str, y_label: str) -> Axes:
    axes = Figure(figsize=(7.2, 4.2), dpi=110).subplots(
        gridspec_kw={"left": 0.11, "right": 0.97, "top": 0.9, "bottom": 0.17}
    )
    axes.set_prop_cycle(color=COLOURS)
    axes.set_title(title, loc="left", fontweight="bold", parse_math=False)
    axes.set(xlabel=x_label, ylabel=y_label, axisbelow=True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.25)
    return axes


def png(axes: Axes) -> bytes:
    sink, figure = io.BytesIO(), axes.get_figure(root=True)
    assert figure is not None
    with warnings.catch_warnings():  # a task in a script that the font lacks warns for each letter
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure.savefig(sink, format="png")
    return sink.getvalue()


def draw(plot: Plot) -> bytes:
    axes = new_axes(plot.title, plot.x_label, plot.y_label)
    named = [series for series in plot.series if series.x and isinstance(series.x[0], str)]
    if named:
        _bars(axes, named)
    for series in plot.series:
        if series not in named:
            axes.plot(series.x, series.y, label=series.name)
    for name, level in plot.levels.items():
        axes.axhline(level, color=COLOURS[-1], linestyle="--", linewidth=1, label=name)
    if len(named) > 1:
        axes.margins(y=0.2)
        axes.legend(frameon=False, loc="upper right", ncols=len(named) + len(plot.levels))
    elif axes.get_legend_handles_labels()[0]:
        axes.legend(frameon=False)
    return png(axes)


def _bars(axes: Axes, named: Sequence[Series]) -> None:
    names = list(dict.fromkeys(str(name) for series in named for name in series.x))
    grouped = len(named) > 1
    width = 0.8 / len(named) if grouped else 0.6
    size = 8 if len(names) * len(named) > 10 else 10
    for place, series in enumerate(named):
        shift = (place - (len(named) - 1) / 2) * width
        places = [names.index(str(name)) + shift for name in series.x]
        bars = axes.bar(places, series.y, width, label=series.name if grouped else None)
        axes.bar_label(bars, fmt=_figure, padding=2, fontsize=size)
    wrapped = [textwrap.fill(name, max(800 // size // len(names), 10)) for name in names]
    # Annotators' names stay text, even with a $ in them.
    axes.set_xticks(range(len(names)), wrapped, parse_math=False, fontsize=size)
    axes.margins(y=0.1)


def _figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{round(value, 2) or value:.3g}"
