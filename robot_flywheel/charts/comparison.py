"""The pictures of `flywheel compare`."""

from collections.abc import Sequence

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from robot_flywheel.charts.draw import COLOURS, new_axes, png
from robot_flywheel.compare.results import Findings, Ranking
from robot_flywheel.stats.sequential import e_value_paths

_IN_LEGEND = 10


@rc_context({"text.parse_math": False})
def draw_findings(findings: Findings) -> bytes:
    """Each rate with its interval and, where trials are paired, the evidence pair by pair."""
    panels = 1 + any(comparison.paired for comparison in findings.comparisons)
    height = max(3.6, 1.4 + 0.4 * len(findings.rates))
    figure = Figure(figsize=(3 + 4.5 * panels, height), dpi=110, layout="constrained")
    axes = figure.subplots(1, panels, squeeze=False)[0]
    _rates(axes[0], findings)
    if panels > 1:
        _evidence(axes[1], findings)
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
    return png(axes[0])


@rc_context({"text.parse_math": False})
def draw_rankings(rankings: Sequence[Ranking]) -> bytes:
    axes = new_axes("Simulated against real success", "real success", "simulated success")
    axes.set_position((0.1, 0.14, 0.46, 0.76))
    axes.axline((0, 0), (1, 1), color=COLOURS[-1], linestyle="--", linewidth=1)
    points = [
        axes.scatter(ranking.real, ranking.simulated, color=f"C{index % 10}", clip_on=False)
        for index, ranking in enumerate(rankings)
    ]
    names = [f"{_short(one.group or 'all')}\n{_scores(one)}" for one in rankings[:_IN_LEGEND]]
    axes.legend(points[:_IN_LEGEND], names, frameon=False, bbox_to_anchor=(1, 1.1), fontsize=8)
    axes.set(xlim=(0, 1), ylim=(0, 1))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    return png(axes)


def _scores(ranking: Ranking) -> str:
    scores = {"r": ranking.correlation, "MMRV": ranking.mmrv}
    return ", ".join(f"{name} {value:.3f}" for name, value in scores.items() if value is not None)


def _rates(axes: Axes, findings: Findings) -> None:
    verdicts = {
        one.group: one.verdict + ("" if one.p_value is None else " (unpaired)")
        for one in findings.comparisons
    }
    labels = []
    for row, rate in enumerate(findings.rates):
        ours = rate.policy == findings.candidate
        colour = COLOURS[-1] if rate.policy == findings.baseline else COLOURS[0]
        axes.hlines(row, rate.low, rate.high, color=colour, linewidth=2)
        axes.plot(rate.value, row, "o", color=colour, clip_on=False)
        note = f"{rate.value:.0%} of {rate.n}"
        note += f" ({rate.aborted} aborted)" if rate.aborted else ""
        note += f", {verdicts[rate.group]}" if ours else ""
        side = "left" if rate.value < 0.3 else "right" if rate.value > 0.7 else "center"
        axes.text(rate.value, row - 0.14, note, color=colour, fontsize=9, ha=side)
        labels.append(": ".join(_short(name) for name in (rate.group, rate.policy) if name))
    axes.set_yticks(range(len(labels)), labels)
    axes.set(xlim=(0, 1), ylim=(max(1, len(labels)) - 0.5, -0.7), xlabel="with 95% intervals")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="x", alpha=0.25)
    axes.set_title("Mean score" if findings.graded else "Success", loc="left", fontweight="bold")


def _evidence(axes: Axes, findings: Findings) -> None:
    """The larger e-value: upwards for the candidate, downwards against it."""
    paired = [comparison for comparison in findings.comparisons if comparison.paired]
    lines = []
    for comparison in paired:
        e_values = e_value_paths(comparison.differences)
        path = np.append(0, e_values.better.clip(min=0) - e_values.worse.clip(min=0))
        lines += axes.plot(path)
        if stop := comparison.stopped_at:
            axes.plot(stop, path[stop], "o", color=lines[-1].get_color())
    goal = -np.log10(findings.alpha)
    for level, name in ((goal, "better"), (-goal, "worse")):
        axes.axhline(level, color=COLOURS[-1], linestyle="--", linewidth=1)
        axes.text(1.01, level, name, va="center", transform=axes.get_yaxis_transform())
    if paired[0].group:
        names = [_short(comparison.group or "") for comparison in paired[:_IN_LEGEND]]
        axes.figure.legend(lines[:_IN_LEGEND], names, frameon=False, loc="outside right upper")
    axes.set(xlabel="pairs", ylabel="log10 e-value")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set_title("Evidence for the candidate", loc="left", fontweight="bold")


def _short(name: str) -> str:
    return name if len(name) <= 36 else f"…{name[-35:]}"
