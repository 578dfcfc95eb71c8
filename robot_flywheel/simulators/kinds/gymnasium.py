"""Any Gymnasium environment, in a pool of processes that may have their own interpreter."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from robot_flywheel.cells.checks.common import Demonstrated, Finding
from robot_flywheel.config.settings import SETTINGS_FILE, Settings, SimulationSettings
from robot_flywheel.envs.description import spaces_of
from robot_flywheel.envs.drivers import Coach, Demonstrator, expert_spread
from robot_flywheel.envs.rollout import EnvRun, with_reset_seeds
from robot_flywheel.envs.source import KIND, EnvSource
from robot_flywheel.episodes.channels import Channels
from robot_flywheel.errors import InputError, choices
from robot_flywheel.schema import validate
from robot_flywheel.sim.distortion import neutral_values
from robot_flywheel.sim.rollout import Viewer
from robot_flywheel.sim.scenes import Range, Scenes, seed_of
from robot_flywheel.simulators.scoring import WIDER
from robot_flywheel.simulators.simulator import INCIDENTS, MakePolicy, Rollout, Simulator

_MOST_STEPS = 1000
"""In an episode of an environment that declares no limit."""
_SMALLER: dict[str, dict[str, Any]] = {
    "pretrain": {"episodes": 250},
    "evaluation": {"sim_episodes": 250},
}
"""An environment is stepped from Python, one copy at a time, so an episode costs far more."""


class GymnasiumEnv(Simulator):
    def __init__(self, source: EnvSource, settings: SimulationSettings) -> None:
        self.spaces = spaces = spaces_of(source)
        self.name, self.has_expert = source.name, source.expert is not None
        self.job = spaces.task or f"The job in {self.name}"
        self.incidents = tuple(one for one in INCIDENTS if one in spaces.signals)
        self.channels = spaces.channels(self.name, settings.fps)
        bounds = zip(self.channels.action.names, spaces.low, spaces.high, strict=True)
        self.action_limits = {name: (low, high) for name, low, high in bounds}
        self.pictures = {box.key: (box.shape[0], box.shape[1]) for box in spaces.cameras}
        self.ranges = spaces.ranges | self._known(settings.ranges)
        steps = settings.max_steps or spaces.max_steps or _MOST_STEPS
        self._settings = settings
        self.run = EnvRun(source, spaces, self.channels.fps, steps)

    @classmethod
    def open(cls, source: str, settings: SimulationSettings, folder: Path) -> Self:
        state = folder.absolute() / ".flywheel" if (folder / SETTINGS_FILE).is_file() else None
        expert, python, copies = settings.expert, settings.python, settings.copies
        return cls(EnvSource.of(source, expert, python, folder, copies, state), settings)

    def rollout(self, policy: MakePolicy) -> Rollout:
        return replace(self.run, policy=policy).shard

    def project_settings(self) -> dict[str, Any]:
        return super().project_settings() | _SMALLER

    def named_as(self, channels: Channels) -> Self:
        named, own = copy(self), self.channels.named
        own |= {
            key: one
            for key, one in channels.named.items()
            if key in own and len(one.names) == len(own[key].names)
        }
        named.channels = self.channels.but(action=own.pop("action"), observations=own)
        limits = zip(named.channels.action.names, self.action_limits.values(), strict=True)
        named.action_limits = dict(limits)
        return named

    def check(self, settings: Settings | None, demonstrated: Demonstrated | None) -> list[Finding]:
        from robot_flywheel.cells.checks.environment import Needs, check_environment

        def current() -> tuple[EnvRun, Mapping[str, Range]]:
            opened = GymnasiumEnv(self.run.source, self._settings)
            return opened.run, opened.ranges

        chosen = settings or validate(Settings, {"name": "new", **self.project_settings()}, "It")
        needs = Needs(
            success=chosen.evaluation.min_sim_success,
            action_noise=chosen.pretrain.wander,
            episodes=chosen.pretrain.episodes,
            widening=max(WIDER, chosen.evaluation.stress.beyond),
            reads_video=bool(chosen.outside.trainer),
            has_limit=bool(self._settings.max_steps),
        )
        return check_environment(self.run.source, current, needs)

    def filming(self) -> Self:
        changed = copy(self)
        changed.run = replace(self.run, films=True)
        return changed

    def viewed(self, policy: MakePolicy, viewer: Viewer) -> Rollout:
        return replace(self.run, policy=policy, viewer=viewer).shard

    def draw(self, scenes: Scenes) -> Scenes:
        return with_reset_seeds(super().draw(scenes))

    def expert(self, action_noise: float = 0) -> Rollout:
        if not self.has_expert:
            return super().expert()
        error = action_noise * expert_spread(self.run) if action_noise else np.zeros(0)
        return replace(self.run, driver=Demonstrator(self.run.fps, tuple(error))).shard

    def coach(self, policy: MakePolicy) -> Rollout:
        if not self.has_expert:
            return super().coach(policy)
        return replace(self.run, policy=policy, driver=Coach(self.run.fps)).shard

    def with_ranges(self, ranges: Mapping[str, Range]) -> Self:
        self._known({name: span for name, span in ranges.items() if name not in self.ranges})
        return self.distorted(ranges)

    def distorted(self, ranges: Mapping[str, Range]) -> Self:
        """They are applied in the rollout, where the expert still sees the true state."""
        changed = copy(self)
        changed.ranges = {**self.ranges, **ranges}
        return changed

    @property
    def fingerprint(self) -> str:
        return f"{self.name} {seed_of(self.run.source.text, self.spaces.model_dump_json()):x}"

    def _known(self, ranges: Mapping[str, Range]) -> dict[str, Range]:
        known = [*self.spaces.ranges, *neutral_values(self.spaces.width, len(self.spaces.low))]
        for name in ranges:
            if name not in known:
                raise InputError(f"{self.name} has no parameter {name!r}. {choices(name, known)}")
        return dict(ranges)


def open_env(simulation: Mapping[str, Any]) -> GymnasiumEnv:
    """From the plain values of `simulation` in flywheel.yaml."""
    settings = validate(SimulationSettings, simulation, "The environment")
    return GymnasiumEnv.open(settings.cell.removeprefix(f"{KIND}:"), settings, Path())
