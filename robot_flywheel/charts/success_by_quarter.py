"""The one chart that says whether the gap is closing."""

from collections.abc import Mapping, Sequence

from matplotlib.ticker import PercentFormatter

from robot_flywheel.charts.draw import COLOURS, new_axes, png
from robot_flywheel.state.record import Cycle


def draw_trend(
    cycles: Sequence[Cycle], truth: Mapping[int, tuple[str, float]] | None = None
) -> bytes:
    """`truth` is the simulated site's own figure by quarter, with the release that ran."""
    title = "Success by quarter, at a simulated site" if truth else "Success by cycle"
    axes = new_axes(title, "Quarter" if truth else "Cycle", "Success")

    def figures(name: str) -> dict[int, float]:
        return {cycle.number: cycle.metrics[name] for cycle in cycles if name in cycle.metrics}

    if simulated := figures("sim_success_rate"):
        axes.plot(*zip(*simulated.items(), strict=True), "s--", c=COLOURS[3], label="in simulation")
    if measured := figures("production_success_rate"):
        low, high = figures("production_success_low"), figures("production_success_high")
        axes.errorbar(
            list(measured),
            list(measured.values()),
            [[measured[n] - low[n] for n in measured], [high[n] - measured[n] for n in measured]],
            fmt="o-",
            capsize=4,
            label="in production, with its 95% interval",
        )
    ran = {cycle.number: cycle.incumbent or "" for cycle in cycles}
    if truth:
        rates = [rate for _, rate in truth.values()]
        axes.plot(
            list(truth), rates, "D", c=COLOURS[1], label="the simulated site's true rate", zorder=3
        )
        ran |= {quarter: version for quarter, (version, _) in truth.items()}
    axes.set_xticks(list(ran), [f"{number}\n{version}" for number, version in ran.items()])
    axes.set_xlim(0.6, len(ran) + 0.4)
    axes.set_ylim(min(axes.get_ylim()[0], 0.5), 1.015)
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    if axes.get_legend_handles_labels()[0]:
        axes.legend(frameon=False, loc="lower right")
    return png(axes)
