"""A simulated site for any cell, made by shifting its parameters."""

import copy
from functools import cache, cached_property
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from robot_flywheel.episodes.episode import Floats, Mask
from robot_flywheel.errors import InputError, choices
from robot_flywheel.schema import Frozen
from robot_flywheel.sim.cell import Attempt, Cell
from robot_flywheel.sim.demonstrate import expert_spread
from robot_flywheel.sim.scenes import Range, Scenes
from robot_flywheel.sim.world import World
from robot_flywheel.sim_site.faults.base import FaultyCell


class Condition(Frozen):
    """Something that is different about a share of the scenes. A scene has one at most."""

    share: float = Field(gt=0, le=1)
    from_quarter: int = 1
    product: bool = Field(False, description="A product of its own, which the line records.")
    ranges: dict[str, Range] = {}


class Shift(Frozen):
    ranges: dict[str, Range] = Field({}, description="In place of the simulator's.")
    wear: dict[str, float] = Field({}, description="A factor on a range, for each quarter.")
    sensor_bias: dict[str, tuple[float, ...]] = Field({}, description="Added to a channel.")
    conditions: dict[str, Condition] = {}
    tolerance: float = Field(
        0.25, gt=0, description="Operators notice an action this far off, in units of its spread."
    )
    tremor: float = Field(0.05, ge=0, description="A typical hand's noise, in the same unit.")


class Shifted(FaultyCell):
    """Goes before a cell among the bases of that cell's simulated site."""

    faults_model: ClassVar[type[Frozen]] = Shift

    def __init__(self, faults: Any, quarter: int) -> None:
        super(FaultyCell, self).__init__(faults.ranges)
        self.faults, self.quarter = faults, quarter
        self._check()
        present = {n: c for n, c in faults.conditions.items() if c.from_quarter <= quarter}
        self._kinds: dict[str, Condition] = present | {"ordinary": Condition(share=1)}

    def _check(self) -> None:
        conditions, channels = self.faults.conditions.values(), self.channels.observations
        if sum(one.share for one in conditions) > 1:
            raise InputError("The shares of the site's conditions add up to more than 1.")
        for name in (*self.faults.wear, *(name for one in conditions for name in one.ranges)):
            if name not in self.ranges:
                raise InputError(f"{self.name} has no range {name!r}. {choices(name, self.ranges)}")
        for key, bias in self.faults.sensor_bias.items():
            if key not in channels:
                raise InputError(f"{self.name} has no channel {key!r}. {choices(key, channels)}")
            if len(bias) != len(names := channels[key].names):
                raise InputError(f"The bias of {key} needs a number for each of {list(names)}.")

    def draw(self, scenes: Scenes) -> Scenes:
        """Each kind is drawn by the cell itself, so that values derived from ranges follow."""
        kinds = list(self._kinds.values())
        edges = np.cumsum([kind.share for kind in kinds[:-1]])
        which, drawn = np.searchsorted(edges, scenes.uniform("condition")), []
        for kind in kinds:
            twin = copy.copy(self)
            twin.ranges = self.ranges | kind.ranges
            for name, factor in self.faults.wear.items():
                (low, high), worn = twin.ranges[name], factor ** (self.quarter - 1)
                twin.ranges[name] = low * worn, high * worn
            drawn.append(super(Shifted, twin).draw(scenes).values)
        rows = np.arange(len(scenes))
        values = {name: np.stack([one[name] for one in drawn])[which, rows] for name in drawn[0]}
        return scenes.with_values(values | {"condition": which.astype(float)})

    def observe(self, world: World) -> dict[str, Floats]:
        seen, bias = super().observe(world), self.faults.sensor_bias  # type: ignore[safe-super]
        return seen | {key: seen[key] + np.array(bias[key]) for key in bias}

    def conditions(self, scenes: Scenes) -> list[str]:
        names = list(self._kinds)
        return [names[which] for which in scenes["condition"].astype(int)]

    def products(self, scenes: Scenes) -> list[str]:
        return [one if self._kinds[one].product else "usual" for one in self.conditions(scenes)]

    def reported_success(self, attempt: Attempt) -> bool:
        return attempt.finished and not attempt.collision

    def looks_wrong(self, wanted: Floats, proposed: Floats) -> Mask:
        return np.asarray((abs(wanted - proposed) > self.faults.tolerance * self._spread).any(1))

    def by_hand(self, wanted: Floats, tremor: Floats, misjudgement: Floats) -> Floats:
        return wanted + self.faults.tremor * self._spread * tremor

    @cached_property
    def _spread(self) -> Floats:
        return expert_spread(self) + 1e-6


@cache
def shifted(cell: type[Cell]) -> type[Shifted]:
    return type(f"Shifted{cell.__name__}", (Shifted, cell), {})


def default_shift(cell: type[Cell]) -> Shift:
    """Every range moves up by half its width, so that half of it was never simulated."""
    spans = cell.default_ranges.items()
    return Shift(ranges={name: ((lo + hi) / 2, hi + (hi - lo) / 2) for name, (lo, hi) in spans})
