"""A batch of episodes in progress: the physics, the scenes and the clock."""

from contextlib import suppress
from functools import cache
from typing import Any

import mujoco
import numpy as np
from mujoco.batch import Batch, SimulationError

from robot_flywheel.episodes.episode import Floats, Mask
from robot_flywheel.sim.divergence import diverged_in
from robot_flywheel.sim.scenes import Scenes

_NOISE_SIZE = 1 << 20


class World:
    """Every array has one row for each scene."""

    def __init__(self, model: mujoco.MjModel, scenes: Scenes, fps: float) -> None:
        self.physics = Batch(model, len(scenes), nthread=1)
        self.scenes = scenes
        self.dt = 1 / fps
        self.step = 0
        self.memory: dict[str, Any] = {}
        """For the cell: whatever it must remember from one step to the next."""
        self.seen: dict[str, Floats] = {}
        """For an intervener: what the sensors read in this step."""
        self._views: dict[tuple[str, str, str], Floats] = {}
        self._noise_rows: dict[str, Any] = {}

    def __len__(self) -> int:
        return len(self.scenes)

    @property
    def time_s(self) -> float:
        return self.step * self.dt

    def simulate(self, rows: Mask) -> Mask:
        """Step the physics of these rows through one control step. Gives those that diverged."""
        with suppress(SimulationError):  # the other rows have run, and these show in `status`
            self.physics.step(rows, round(self.dt / self.physics.model.opt.timestep))
        return rows & diverged_in(self.physics)

    def view(self, kind: str, name: str, field: str) -> Floats:
        """A live view such as `view("joint", "elbow", "qpos")`, looked up only once."""
        key = (kind, name, field)
        if key not in self._views:
            self._views[key] = getattr(getattr(self.physics, kind)(name), field)
        return self._views[key]

    def noise(self, name: str, width: int) -> Floats:
        """(B, width) standard normal values that depend on each scene's seed, `name` and the step.

        Each scene reads on from its own place in one long table. A generator for each scene
        would cost more than the physics.
        """
        if name not in self._noise_rows:
            start = self.scenes.uniform(f"noise/{name}", 0, _NOISE_SIZE).astype(np.int64)
            self._noise_rows[name] = start[:, None] + np.arange(width)
        return _noise_table().take(self._noise_rows[name] + self.step * width, mode="wrap")


@cache
def _noise_table() -> Floats:
    return np.random.default_rng(0).standard_normal(_NOISE_SIZE, np.float32)
