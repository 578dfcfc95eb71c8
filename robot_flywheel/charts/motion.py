"""Real against simulated motion."""

from collections.abc import Sequence

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from robot_flywheel.calibration.tracks import Motion, spans
from robot_flywheel.charts.draw import COLOURS, png

_LINES = {
    "nominal": ("model as given", COLOURS[1]),
    "physics": ("calibrated", COLOURS[0]),
    "residual": ("with residual", COLOURS[2]),
}
_MOST_JOINTS = 16


@rc_context({"text.parse_math": False, "font.size": 8})
def draw_motion(pieces: Sequence[Motion]) -> bytes:
    """One run, which may be predicted in pieces: each joint's position, and beside it the error."""
    joints = pieces[0].joints[:_MOST_JOINTS]
    height = 1.2 + 1.35 * len(joints)
    figure = Figure(figsize=(12, height), dpi=90)
    margins = {"left": 0.07, "right": 0.99, "top": 1 - 0.75 / height, "bottom": 0.45 / height}
    grid = figure.subplots(
        len(joints), 2, sharex=True, squeeze=False, gridspec_kw=margins | {"wspace": 0.12}
    )
    for column, (position, error) in enumerate(grid):
        for piece in pieces:
            times, real, usable = piece.times, piece.real[:, column], piece.usable[:, column]
            position.plot(times, real, color="0.75", linewidth=3, label="real")
            for name, predicted in piece.predicted.items():
                label, colour = _LINES[name]
                position.plot(times, predicted[:, column], colour, linewidth=0.7, label=label)
                errors = np.where(usable | ~usable.any(), predicted[:, column] - real, np.nan)
                error.plot(times, 1000 * errors, colour, linewidth=0.7)
            for start, stop in spans(~usable):
                position.axvspan(times[start], times[stop - 1], color="0.92", label="left out")
        position.set_ylabel(joints[column])
        for axes in (position, error):
            axes.spines[["top", "right"]].set_visible(False)
            axes.grid(axis="y", alpha=0.25)
    for axes, title in zip(grid[0], ("rad or m", "simulated less real, mrad or mm"), strict=True):
        axes.set_title(title, loc="left")
    for axes in grid[-1]:
        axes.set_xlabel("seconds")
    lines = {
        label: line
        for axes in grid[:, 0]
        for line, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(
        lines.values(), lines.keys(), frameon=False, ncols=5, loc="upper right", borderpad=1
    )
    figure.suptitle(pieces[0].run, x=0.07, ha="left", fontweight="bold", fontsize=11)
    return png(grid[0, 0])
