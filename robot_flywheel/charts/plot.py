"""A chart as data. A stage stores one, and whatever shows it does the drawing."""

from robot_flywheel.schema import Frozen

PLOT_SUFFIX = ".plot.json"


class Series(Frozen):
    name: str
    x: tuple[float, ...] | tuple[str, ...]
    """Names make bars, and numbers make a line. Several series of names stand side by side."""
    y: tuple[float, ...]


class Plot(Frozen):
    format_version: int = 1
    title: str
    x_label: str = ""
    y_label: str
    series: tuple[Series, ...]
    levels: dict[str, float] = {}
    """Horizontal lines, by name."""

    def as_output(self, name: str) -> dict[str, bytes]:
        return {name + PLOT_SUFFIX: self.model_dump_json().encode()}
