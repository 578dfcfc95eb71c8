"""The cell as it was measured: its robots' models, the fleet's ranges and the site's failures."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np

from robot_flywheel.calibration.ranges import around
from robot_flywheel.calibration.record import Calibration, Failure, FittedModel
from robot_flywheel.calibration.settings import CalibrationSettings
from robot_flywheel.episodes.episode import Floats
from robot_flywheel.sim.cell import LATENCY, Cell
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.sim.world import World

_JITTER = 0.1
"""How far a scene strays from the failure that it is made from, as a share of a usual range."""
_ROBOT = "fitted_robot"
"""The scene value that says whose model runs."""


class _WithModels(Cell):
    """Goes before a cell among the bases of its twin."""

    models: Mapping[str, FittedModel]

    def stage(self, world: World) -> None:
        super().stage(world)  # type: ignore[safe-super]  # the cell's own comes next
        drawn = draw_models(self.models, world.scenes)
        for index, model in enumerate(self.models.values()):
            for field, rows in model.fields.items():
                for row, values in rows.items():
                    world.physics.expand(field)[drawn[_ROBOT] == index, row] = values


class _Calibrated(_WithModels):
    like_the_site = True
    calibration: Calibration
    aimed_share: float

    def draw(self, scenes: Scenes) -> Scenes:
        values = scenes.drawn(self.ranges).values | {
            name: np.array(usual)[scenes.uniform(name, 0, len(usual)).astype(int)]
            for name, usual in self.calibration.usual.items()
        }
        if self.calibration.failures:
            aimed = scenes.uniform("aimed") < self.aimed_share
            near = self._near_failures(scenes, values)
            values |= {name: np.where(aimed, near[name], values[name]) for name in near}
        values |= draw_models(self.models, scenes) | scenes.values
        return super().draw(scenes.with_values(values)).with_values(values)

    def _near_failures(self, scenes: Scenes, usual: dict[str, Floats]) -> dict[str, Floats]:
        """What was odd about a failure is kept.

        If the robot could sense something odd, the rest is drawn afresh, so that the policy learns
        that cue and no other. If not, the scene stays close to the real one. A cue with no range
        is dropped if nothing hidden is odd too: it may mean something that is not simulated.
        """
        failures = self.calibration.failures
        which = np.searchsorted(shares(failures).cumsum()[:-1], scenes.uniform("failure"))
        spans = self.ranges | {n: (min(v), max(v)) for n, v in self.calibration.usual.items()}
        near, odd = {}, {}
        for name, (low, high) in spans.items():
            real = np.array([one.values.get(name, np.nan) for one in failures])[which]
            reach = _JITTER * (high - low)
            odd[name] = (real < low - reach) | (real > high + reach)
            is_kind = 0 < len(set(self.calibration.usual.get(name, ()))) <= 2 or name == LATENCY
            reach = 0 if is_kind else np.minimum(reach, np.abs(real) / 5) if low >= 0 else reach
            strayed = real + reach * scenes.uniform(f"jitter/{name}", -1, 1)
            near[name] = np.where(np.isnan(real), usual[name], strayed)
        shown = self.calibration.shown
        explained = np.any([odd[n] for n in spans if n not in shown and n != LATENCY], axis=0)
        for name in self.calibration.usual:
            near[name] = np.where(odd[name] & ~explained, usual[name], near[name])
            odd[name] &= explained
        cued = np.any([odd[name] for name in shown], axis=0)
        return {name: np.where(cued & ~odd[name], usual[name], near[name]) for name in spans}


def shares(failures: Sequence[Failure]) -> Floats:
    """A mode, in its conditions, gets the square root of its count: a rare one is not drowned."""
    counts = Counter((one.mode, one.conditions) for one in failures)
    weights = np.array([counts[one.mode, one.conditions] ** -0.5 for one in failures])
    return weights / weights.sum()


def draw_models(models: Mapping[str, FittedModel], scenes: Scenes) -> dict[str, Floats]:
    """The scene values that give each scene one robot's model, and that robot's latency."""
    if not models:
        return {}
    robot = scenes.drawn({_ROBOT: (0, len(models))})[_ROBOT].astype(int).clip(0, len(models) - 1)
    latency = np.array([one.latency_steps for one in models.values()], float)
    return {_ROBOT: robot.astype(float), LATENCY: latency[robot]}


def with_models(cell: Cell, models: Mapping[str, FittedModel]) -> Cell:
    twin = _twin_of(_WithModels, type(cell))({n: cell.ranges[n] for n in cell.default_ranges})
    twin.ranges, twin.models = cell.ranges, models
    return twin


def calibrated_cell(cell: Cell, calibration: Calibration, settings: CalibrationSettings) -> Cell:
    # What a robot can see keeps its whole range, or there would be one scene to learn from.
    measured = {
        name: around(span, max(settings.spread, name in calibration.shown), whole=name == LATENCY)
        for name, span in calibration.ranges.items()
    }
    twin = _twin_of(_Calibrated, type(cell))(cell.ranges)
    twin.ranges, twin.models = cell.ranges | measured, calibration.models
    twin.calibration, twin.aimed_share = calibration, settings.aimed_share
    if settings.residual and calibration.residual:
        from robot_flywheel.experimental.residual_dynamics import Residual

        twin.dynamics = Residual(cell.model, calibration.residual)
    return twin


@cache
def _twin_of(mixin: type[Cell], cell: type[Cell]) -> type[_Calibrated]:
    return type(f"Calibrated{cell.__name__}", (mixin, cell), {})
