"""A MuJoCo cell, built in or from the user's own file, run in batches."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from pathlib import Path
from typing import Any, Self

import mujoco

from robot_flywheel.calibration.calibrated_cell import calibrated_cell
from robot_flywheel.calibration.record import Calibration
from robot_flywheel.calibration.settings import CalibrationSettings
from robot_flywheel.calibration.site_logs import Fit, SiteLogs
from robot_flywheel.cells.checks.common import Demonstrated, Finding
from robot_flywheel.cells.registry import load_cell
from robot_flywheel.config.settings import Settings, SimulationSettings
from robot_flywheel.episodes.drawing import Drawing
from robot_flywheel.episodes.episode import Episode, Floats
from robot_flywheel.errors import Unsupported
from robot_flywheel.evaluation.offline_settings import StressSettings
from robot_flywheel.sim.cell import Attempt, Cell
from robot_flywheel.sim.demonstrate import Expert, coach, demonstrator
from robot_flywheel.sim.drawing import drawing_of
from robot_flywheel.sim.physics import Physics
from robot_flywheel.sim.rollout import Run, Viewer
from robot_flywheel.sim.scenes import Range, Scenes
from robot_flywheel.simulators.simulator import MakePolicy, Rollout, Simulator


class MujocoCell(Simulator):
    def __init__(self, cell: Cell, physics: Physics | None = None) -> None:
        self.cell, self._physics = cell, physics
        self.name, self.job, self.channels = cell.name, cell.job, cell.channels
        self.action_limits, self.ranges = cell.action_limits, cell.ranges
        self.failure_modes = cell.failure_modes
        self.is_calibrated, self.has_camera = cell.like_the_site, cell.sight is not None
        self.has_expert, self.can_follow = cell.has_expert, cell.can_follow

    @classmethod
    def open(cls, source: str, settings: SimulationSettings, folder: Path) -> Self:
        return cls(load_cell(source, settings.ranges, folder))

    def rollout(self, policy: MakePolicy) -> Rollout:
        return Run(self.cell, policy, physics=self._physics).shard

    def project_settings(self) -> dict[str, Any]:
        taxonomy = {"failure_modes": self.failure_modes, **self.cell.segment_names}
        return {**self.cell.project_settings, **super().project_settings(), "taxonomy": taxonomy}

    def check(self, settings: Settings | None, demonstrated: Demonstrated | None) -> list[Finding]:
        from robot_flywheel.cells.conformance import check_cell

        return check_cell(self.cell, Path(inspect.getfile(type(self.cell))), demonstrated)

    def draw(self, scenes: Scenes) -> Scenes:
        return self.cell.draw(scenes)

    def draw_given(self, scenes: Scenes, values: Mapping[str, Floats]) -> Scenes:
        return self.cell.draw_given(scenes, values)

    def expert(self, action_noise: float = 0) -> Rollout:
        if not self.has_expert:
            return super().expert()
        expert = demonstrator(self.cell, action_noise).intervener if action_noise else Expert()
        return Run(self.cell, intervener=expert, physics=self._physics).shard

    def coach(self, policy: MakePolicy) -> Rollout:
        return Run(self.cell, policy, coach).shard if self.has_expert else super().coach(policy)

    def follower(self) -> Cell:
        if not self.can_follow:
            raise Unsupported("To multiply demonstrations, give the cell `pose` and `follow`.")
        return self.cell

    def with_ranges(self, ranges: Mapping[str, Range]) -> Self:
        changed = copy(self.cell)
        changed.ranges = {**self.cell.ranges, **ranges}
        return type(self)(changed)

    def hard_scenes(self, scenes: Scenes) -> dict[str, Scenes]:
        return self.cell.hard_scenes(scenes)

    def physics_variants(self, settings: StressSettings) -> dict[str, Self]:
        changes = {
            "time step": Physics(time_step_factor=settings.time_step_factor),
            "solver": Physics(solver=settings.solver, integrator=settings.integrator),
        }
        return {
            name: type(self)(self.cell, physics)
            for name, physics in changes.items()
            if physics.changes(self.cell.model, self.channels.fps)
        }

    @property
    def fingerprint(self) -> str:
        return self.cell.shape

    def calibrate(
        self, logs: SiteLogs, earlier: Calibration | None, settings: CalibrationSettings, seed: int
    ) -> Fit:
        from robot_flywheel.calibration.fit_cell import fit_cell  # every advance opens the cell

        with self._replaying():
            return fit_cell(self.cell, logs, earlier, settings, seed)

    def calibrated(self, calibration: Calibration, settings: CalibrationSettings) -> Self:
        return type(self)(calibrated_cell(self.cell, calibration, settings))

    def renderer(self) -> Cell:
        return self.cell if self.has_camera else super().renderer()

    def viewed(self, policy: MakePolicy, viewer: Viewer) -> Rollout:
        from robot_flywheel.sim.sketch import Onlooker  # SciPy's geometry is slow to load

        return Run(self.cell, policy, Onlooker(viewer), physics=self._physics).shard

    def failure_mode(self, attempt: Attempt) -> str:
        return self.cell.failure_mode(attempt)

    def onset(self, attempt: Attempt) -> int | None:
        return self.cell.onset(attempt)

    def segments(self, episode: Episode) -> list[tuple[str, str, int, int]]:
        return self.cell.segments(episode)

    def drawing(self, episode: Episode) -> Drawing | None:
        return drawing_of(self.cell, episode)

    @contextmanager
    def _replaying(self) -> Iterator[None]:
        """Replays take a cell far outside its ranges. If it breaks there, the cycle goes on."""
        try:
            yield
        except (ValueError, ArithmeticError, mujoco.FatalError) as error:
            message = f"Replaying in {self.name} failed: {error}. It stays as it was."
            raise Unsupported(message) from None
