"""Drawing the charts that stages store as data."""

import io

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from robot_flywheel.project.plot import Plot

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
    figure.savefig(sink, format="png")
    return sink.getvalue()


def draw(plot: Plot) -> bytes:
    axes = new_axes(plot.title, plot.x_label, plot.y_label)
    for series in plot.series:
        if series.x and isinstance(series.x[0], str):
            places = range(len(series.x))
            # Annotators' names stay text, even with a $ in them.
            axes.set_xticks(places, [str(name) for name in series.x], parse_math=False)
            axes.bar_label(axes.bar(places, series.y, width=0.6), fmt="%.3g", padding=2)
            axes.margins(y=0.1)
        else:
            axes.plot(series.x, series.y, label=series.name)
    for name, level in plot.levels.items():
        axes.axhline(level, color=COLOURS[-1], linestyle="--", linewidth=1, label=name)
    if axes.get_legend_handles_labels()[0]:
        axes.legend(frameon=False)
    return png(axes)
