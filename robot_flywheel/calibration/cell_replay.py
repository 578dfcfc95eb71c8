"""A real episode's commands, run again in the simulator with no look at what it sensed."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from robot_flywheel.calibration.calibrated_cell import with_models
from robot_flywheel.calibration.record import FittedModel
from robot_flywheel.calibration.scene_reader import SceneReader
from robot_flywheel.episodes.episode import Episode, Floats
from robot_flywheel.sim.cell import Attempt, Cell
from robot_flywheel.sim.rollout import Intervention, Run
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.sim.world import World

_REPLAYED = "replayed"
"""The scene value that says whose commands a scene replays."""


class LoggedEpisode(NamedTuple):
    """A real episode, with what annotators say of it if it failed."""

    episode: Episode
    mode: str | None = None
    conditions: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Playback:
    commands: Floats
    """(N, T, n). NaN follows the last."""

    def __call__(self, cell: Cell, world: World, proposed: Floats) -> Intervention:
        command = self.commands[world.scenes[_REPLAYED].astype(int), world.step]
        return Intervention(command, command, np.zeros(len(world), bool), np.isnan(command[:, 0]))


class Replays:
    """Runs logged episodes again, supposing hidden values, and says how far off that was."""

    def __init__(
        self, reader: SceneReader, logged: Sequence[LoggedEpisode], frames: int | None = None
    ) -> None:
        """With `frames`, only each one's beginning."""
        self.reader, self.cell, self.logged = reader, reader.cell, logged
        self.models: Mapping[str, FittedModel] = {}
        limit = round(self.cell.episode_length_s * self.cell.channels.fps)
        self.real = [self.stacked(one.episode)[:limit][:frames] for one in logged]
        width = len(self.cell.channels.action.names)
        commands = np.full((len(logged), limit, width), np.nan, np.float32)
        for padded, one, real in zip(commands, logged, self.real, strict=True):
            padded[: len(real)] = one.episode.action[: len(real)]
        self._playback = _Playback(commands)
        # An error counts from where it exceeds both an element's noise and 2% of its spread. What
        # stays as it was in the first frame has been read from there, and says no more.
        steps = np.vstack([np.diff(frames, 2, axis=0) for frames in self.real])
        self._moving = steps.any(axis=0)
        noise = np.median(np.abs(steps), axis=0) if len(steps) else 0
        self._scale = (noise + 0.02 * np.vstack(self.real).std(axis=0))[self._moving]

    def __len__(self) -> int:
        return len(self.logged)

    def with_models(self, models: Mapping[str, FittedModel]) -> Self:
        """The same episodes, in a cell that runs these fitted models."""
        other = copy(self)
        other.models = models
        other.cell = with_models(self.reader.cell, models) if models else self.reader.cell
        return other

    def scenes(self, rows: Sequence[int], hidden: Mapping[str, Floats]) -> Scenes:
        """An episode meets the same noise whatever is supposed, so only the supposition differs."""
        episodes = [self.logged[row].episode for row in rows]
        blank = Scenes.named([one.id for one in episodes], "replay")
        values = self.reader.values(episodes, hidden) | {_REPLAYED: np.array(rows, float)}
        return self.cell.draw_given(blank, values)

    def run(self, dynamics: Callable[[World], None] | None = None) -> Run:
        return Run(self.cell, intervener=self._playback, dynamics=dynamics)

    def __call__(
        self,
        rows: Sequence[int],
        hidden: Mapping[str, Floats],
        dynamics: Callable[[World], None] | None = None,
    ) -> list[Attempt]:
        return self.run(dynamics)(self.scenes(rows, hidden))

    def errors(self, row: int, attempt: Attempt) -> Floats:
        """(T, elements), real less simulated. A replay that ended sooner stays as it ended.

        One that diverged has predicted nothing, so it stays as it began.
        """
        simulated, real = self.stacked(attempt.episode), self.real[row]
        if attempt.diverged:
            simulated = real[:1]
        return real - simulated[np.minimum(np.arange(len(real)), len(simulated) - 1)]

    def misfit(self, row: int, attempt: Attempt) -> float:
        return self.size(self.errors(row, attempt))

    def size(self, errors: Floats) -> float:
        """It grows slowly, so that what the simulator cannot express does not drown the rest."""
        scaled = errors[:, self._moving] / self._scale
        return float(np.log1p(np.square(scaled)).sum() / max(scaled.size, 1))

    def contradicts(self, row: int, attempt: Attempt) -> bool:
        """Whether the replay ends otherwise than the label says. No real episode diverges."""
        if attempt.diverged:
            return True
        mode = self.logged[row].mode
        return bool(mode) and (attempt.success or self.cell.failure_mode(attempt) != mode)

    def stacked(self, episode: Episode) -> Floats:
        return np.hstack([episode.observations[key] for key in self.cell.channels.observations])
