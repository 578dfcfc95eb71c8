"""An answer as a table and as a chart."""

import numpy as np

from robot_flywheel.charts.draw import new_axes, png
from robot_flywheel.study.findings import Answer, Estimate
from robot_flywheel.study.strategy import TARGET

_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")


def table(answer: Answer) -> list[list[str]]:
    """The heading, then a row for each strategy."""
    longest = max(len(row.success) for row in answer.rows)
    cycles = [number for number in (1, 2, 4, 8) if number < longest]
    shared = min(len(row.success) for row in answer.rows) - 1
    heading = ["strategy", *(f"% after {number}" for number in cycles), f"lead after {shared}"]
    heading += [f"minutes to {TARGET:.0%}", "minutes a cycle", "CPU s a cycle"]
    return [heading] + [
        [
            row.strategy,
            *(
                _formatted(row.success[n], 100, ".1f") if n < len(row.success) else ""
                for n in cycles
            ),
            _formatted(row.lead, 100, "+.1f") if row.lead else "",
            ", ".join("-" if one is None else f"{one:.0f}" for one in row.minutes_to_target),
            f"{row.human_minutes_a_cycle:.0f}",
            f"{row.cpu_s_a_cycle:.0f}",
        ]
        for row in answer.rows
    ]


def effort_sentence(answer: Answer) -> str:
    if not (effort := answer.effort):
        return ""
    short = [f"{name} on {count}" for name, count in effort.unreached.items() if count]
    return (
        f"To reach {TARGET:.0%} the default takes {_formatted(effort.ratio, 1, '.2f')} times the "
        f"human effort of its best rival, {effort.rival}."
    ) + bool(short) * (
        f" Seeds that never got there count at what they had spent: {'; '.join(short)}."
    )


def markdown(answer: Answer) -> str:
    heading, *rows = table(answer)
    lines = [f"| {' | '.join(row)} |\n" for row in (heading, ["---"] * len(heading), *rows)]
    return f"## {answer.title}\n\n{''.join(lines)}\n{effort_sentence(answer)}".rstrip() + "\n"


def chart(answer: Answer) -> bytes:
    axes = new_axes(answer.title, "Cycles", "True success at the simulated site, %")
    axes.set_prop_cycle(color=_COLOURS)
    for place, row in enumerate(answer.rows):
        ends = [(one.value, one.low, one.high) for one in row.success]
        value, low, high = 100 * np.array(ends, float).T
        cycles = np.arange(len(value)) + 0.02 * (place - (len(answer.rows) - 1) / 2)
        (line,) = axes.plot(cycles, value, marker="o", markersize=4, label=row.strategy)
        axes.vlines(cycles, low, high, color=line.get_color(), alpha=0.35)
    axes.axhline(100 * TARGET, color="#999999", linestyle="--", linewidth=0.8)
    axes.set_xticks(range(max(len(row.success) for row in answer.rows)))
    axes.set_ylim(top=101)
    axes.legend(frameon=False, fontsize=8)
    return png(axes)


def _formatted(one: Estimate, scale: float, form: str) -> str:
    if one.low is None or one.high is None:
        return f"{scale * one.value:{form}}"
    return f"{scale * one.value:{form}} ({scale * one.low:{form}} to {scale * one.high:{form}})"
