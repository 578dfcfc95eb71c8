"""Rows of pictures with their labels drawn on, for checking by eye."""

import io
from collections.abc import Mapping, Sequence
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from robot_flywheel.episodes.episode import Floats, Mask, Pictures

_COLUMNS = 8
_PICTURE_IN, _TITLE_IN, _GAP = 2.0, 0.36, 0.03
_OUTLINE = "#00e5ff"
_COLOURS = ("#ffe119", "#ff4d4d", "#3cdc5a", "#ff7bf2", "#ffffff", "#ff9d2e", "#6fa8ff")
_MARKERS = "os^vD"


def contact_sheet(
    rows: Mapping[str, tuple[Pictures, Floats, Mask | None]], names: Sequence[str]
) -> bytes:
    """A PNG with the first 8 pictures of each row, under its title.

    A row has pictures, (N, K, 2) keypoints with NaN where there is none, and masks or None.
    `names` are the K keypoints'.
    """
    row_in = _PICTURE_IN + _TITLE_IN
    width_in, height_in = _COLUMNS * _PICTURE_IN, len(rows) * row_in + _TITLE_IN
    figure = Figure(figsize=(width_in, height_in), dpi=100)
    styles = [
        {"marker": marker, "mfc": colour, "mec": "black", "mew": 0.6, "ms": 5, "ls": ""}
        for _, colour, marker in zip(names, cycle(_COLOURS), cycle(_MARKERS))
    ]
    for row, (title, (pictures, keypoints, masks)) in enumerate(rows.items()):
        bottom, tall = 1 - (row + 1) * row_in / height_in, _PICTURE_IN / height_in
        title = title if len(pictures) else f"{title}: no pictures"
        figure.text(
            0.003, bottom + tall, title, size=13, weight="bold", va="bottom", parse_math=False
        )
        for n, picture in enumerate(pictures[:_COLUMNS]):
            axes = figure.add_axes(((n + _GAP / 2) / _COLUMNS, bottom, (1 - _GAP) / _COLUMNS, tall))
            axes.imshow(picture, interpolation="nearest")
            axes.set_axis_off()
            axes.autoscale(False)
            if masks is not None:
                _outline(axes, masks[n])
            for (x, y), style in zip(keypoints[n], styles, strict=True):
                axes.add_line(_mark(x, y, style))
    handles = [_mark(0, 0, {**style, "ms": 8}) for style in styles]
    handles.append(Line2D([], [], color=_OUTLINE))
    figure.legend(
        handles,
        [*names, "mask"],
        loc="lower center",
        ncols=len(handles),
        frameon=False,
        borderpad=0,
    )
    sink = io.BytesIO()
    figure.savefig(sink, format="png")
    return sink.getvalue()


def _mark(x: float, y: float, style: Mapping[str, object]) -> Line2D:
    mark = Line2D([x], [y])
    mark.update(dict(style))
    return mark


def _outline(axes: Axes, mask: Mask) -> None:
    """Along the borders between pixels, where it hides least."""
    upright = [[(x + 0.5, y - 0.5), (x + 0.5, y + 0.5)] for y, x in np.argwhere(np.diff(mask))]
    level = [[(x - 0.5, y + 0.5), (x + 0.5, y + 0.5)] for x, y in np.argwhere(np.diff(mask.T))]
    axes.add_collection(LineCollection(upright + level, colors=_OUTLINE, linewidths=0.6))
