"""Cells by name."""

from collections.abc import Mapping

from robot_flywheel.cells.pick_place.cell import PickPlace
from robot_flywheel.errors import InputError, choices
from robot_flywheel.sim.cell import Cell
from robot_flywheel.sim.scenes import Range

BUILT_IN: dict[str, type[Cell]] = {PickPlace.name: PickPlace}


def load_cell(name: str, ranges: Mapping[str, Range] | None = None) -> Cell:
    if name not in BUILT_IN:
        raise InputError(f"There is no cell {name!r}. {choices(name, BUILT_IN)}")
    return BUILT_IN[name](ranges)
