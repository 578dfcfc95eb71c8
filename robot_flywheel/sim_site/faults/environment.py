"""A simulated site for any Gymnasium environment, made by distorting its actions and sensors."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Annotated

import numpy as np
from pydantic import Field

from robot_flywheel.envs.drivers import drift, expert_spread
from robot_flywheel.envs.rollout import Drive, with_reset_seeds
from robot_flywheel.episodes.episode import Episode, Floats
from robot_flywheel.episodes.policy import Policy
from robot_flywheel.errors import InputError
from robot_flywheel.labels.taxonomy import Taxonomy
from robot_flywheel.schema import Frozen
from robot_flywheel.sim.cell import LATENCY, Attempt
from robot_flywheel.sim.distortion import BIAS, GAIN, NOISE
from robot_flywheel.sim.rollout import cores, shards
from robot_flywheel.sim.scenes import Range, Scenes
from robot_flywheel.sim_site.operators import Operators
from robot_flywheel.simulators.kinds.gymnasium import GymnasiumEnv

_NOTICED = 0.25
"""An operator notices an action this far from theirs, in units of its spread, as in a cell."""
_TREMOR = 0.05
"""Of the action's range."""


class Region(Frozen):
    name: str
    where: dict[int, Range] = Field(description="Bounds on the first true observation.")
    observation_bias: dict[int, float]


class EnvFaults(Frozen):
    """A key is an index into the flat observation."""

    action_delay_steps: int = Field(0, ge=0, le=1000)
    action_gain: tuple[float, ...] | float = 1
    observation_bias: dict[int, float] = {}
    observation_noise: dict[int, Annotated[float, Field(ge=0)]] = {}
    regions: tuple[Region, ...] = ()
    ranges: dict[str, Range] = Field({}, description="In place of the environment's own.")


class FaultyEnv:
    """Its methods are those of a `FaultyCell`."""

    failure_modes = Taxonomy().failure_modes

    def __init__(self, env: GymnasiumEnv, faults: EnvFaults) -> None:
        self._env, self._faults = env.with_ranges(faults.ranges), faults
        self.channels, self.has_expert, self.incidents = env.channels, env.has_expert, env.incidents
        width, actions = env.spaces.width, len(env.spaces.low)
        keyed: list[Iterable[int]] = [faults.observation_bias, faults.observation_noise]
        keyed += [each for one in faults.regions for each in (one.where, one.observation_bias)]
        if unknown := [at for each in keyed for at in each if not 0 <= at < width]:
            raise InputError(
                f"A fault names element {unknown[0]}, and the observation of {env.name} has "
                f"0 to {width - 1}."
            )
        if np.shape(faults.action_gain) not in ((), (actions,)):
            raise InputError(f"action_gain needs one number, or {actions}: one for each action.")
        gains = dict(enumerate(np.broadcast_to(faults.action_gain, actions).tolist()))
        kinds = {GAIN: gains, BIAS: faults.observation_bias, NOISE: faults.observation_noise}
        self._values = {f"{kind}.{at}": x for kind, each in kinds.items() for at, x in each.items()}
        self._values[LATENCY] = faults.action_delay_steps

    def draw(self, scenes: Scenes) -> Scenes:
        values = {name: np.full(len(scenes), x, float) for name, x in self._values.items()}
        return with_reset_seeds(scenes.with_values(values).drawn(self._env.ranges))

    def run(
        self,
        policy: Callable[[], Policy],
        scenes: Scenes,
        operators: Operators | None = None,
        films: bool = True,
    ) -> list[Attempt]:
        driver = partial(self._operator, operators, self._spread()) if operators else None
        regional = self._local_bias if self._faults.regions else None
        run = replace(self._env.run, policy=policy, driver=driver, local_bias=regional, films=films)
        with ThreadPoolExecutor(cores()) as pool:
            return [one for shard in pool.map(run.shard, shards(scenes)) for one in shard]

    def run_probes(self, policy: Callable[[], Policy], scenes: Scenes) -> list[Attempt]:
        return self.run(policy, scenes)

    def products(self, scenes: Scenes) -> list[str]:
        return ["usual"] * len(scenes)

    def conditions(self, scenes: Scenes) -> list[str]:
        """A region shows only once the environment is reset, so nobody can set one up."""
        return [""] * len(scenes)

    def reported_success(self, attempt: Attempt) -> bool:
        return attempt.finished and not attempt.collision

    def failure_mode(self, attempt: Attempt) -> str:
        return "collision" if attempt.collision else "damaged" if attempt.damage else "stalled"

    def onset(self, attempt: Attempt) -> int | None:
        return None

    def segments(self, episode: Episode) -> list[tuple[str, str, int, int]]:
        return []

    def marks(self, scenes: Scenes) -> list[dict[str, tuple[float, float]]]:
        return [{}] * len(scenes)

    def _spread(self) -> Floats:
        return expert_spread(self._env.run) + 1e-6

    def _local_bias(self, first: Floats) -> Floats:
        bias = np.zeros(len(first))
        for region in self._faults.regions:
            if all(low <= first[at] <= high for at, (low, high) in region.where.items()):
                bias[list(region.observation_bias)] += list(region.observation_bias.values())
        return bias

    def _operator(
        self, operators: Operators, spread: Floats, scene: Scenes, rng: np.random.Generator
    ) -> Drive:
        """Doubt builds while the robot looks wrong, and fades when it does not."""
        operator, fps = operators.crew[operators.on_duty(scene)[0]], self.channels.fps
        reaction_s, doubt_s = scene.uniform("reaction", *operator.reaction_s)[0], 0.0
        low, high = self._env.spaces.bounds
        tremor = operator.tremor * _TREMOR * np.where(np.isfinite(high - low), high - low, spread)
        noise = drift(rng, len(spread), fps)

        def drive(wanted: Floats, proposed: Floats) -> tuple[Floats, Floats, bool]:
            nonlocal doubt_s
            if doubt_s <= reaction_s:
                looks_wrong = (abs(wanted - proposed) > _NOTICED * spread).any()
                doubt_s = max(doubt_s + (1 if looks_wrong else -0.5) / fps, 0)
            if doubt_s <= reaction_s:
                return proposed, proposed, False
            action = wanted + tremor * next(noise)
            return action, action, True

        return drive
