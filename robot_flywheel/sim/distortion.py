"""What can be wrapped around any simulator: action delay and gain, observation bias and noise.

Each is a scene value, so it is randomised, stressed and calibrated like a simulator's own.
"""

import re
from collections import deque
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from robot_flywheel.episodes.episode import Floats
from robot_flywheel.sim.cell import LATENCY

GAIN, BIAS, NOISE = "action_gain", "observation_bias", "observation_noise"
_REGIONAL = re.compile(rf"{BIAS}\.(\d+) if observation\.(\d+) ([<>]) (-?\d+\.?\d*(?:e[-+]\d+)?)")


class RegionalBias(NamedTuple):
    """More bias in one element, for episodes whose first true observation is beyond a limit."""

    element: int
    where: int
    above: bool
    limit: float

    @property
    def name(self) -> str:
        side = ">" if self.above else "<"
        return f"{BIAS}.{self.element} if observation.{self.where} {side} {self.limit:.4g}"

    @classmethod
    def named(cls, name: str) -> "RegionalBias | None":
        found = _REGIONAL.fullmatch(name)
        return found and cls(int(found[1]), int(found[2]), found[3] == ">", float(found[4]))


def kind_of(name: str) -> str | None:
    """LATENCY, GAIN, BIAS or NOISE. None for a simulator's own parameter."""
    kind, dot, _ = name.partition(".")
    return kind if name == LATENCY or (dot and kind in (GAIN, BIAS, NOISE)) else None


def neutral(name: str) -> float:
    """The value that changes nothing."""
    return float(kind_of(name) == GAIN)


def vector_of(values: Mapping[str, float], kind: str, width: int) -> Floats:
    return np.array([values.get(f"{kind}.{at}", kind == GAIN) for at in range(width)], float)


def bias_at(values: Mapping[str, float], first: Floats) -> Floats:
    """For an episode with this first true observation."""
    bias = vector_of(values, BIAS, len(first))
    for name, value in values.items():
        if (region := RegionalBias.named(name)) and (
            (first[region.where] > region.limit) == region.above
        ):
            bias[region.element] += value
    return bias


def neutral_values(observations: int, actions: int) -> dict[str, float]:
    """Every name, with the value that changes nothing. A number is a place in the flat vector."""
    values = {LATENCY: 0.0, **{f"{GAIN}.{at}": 1.0 for at in range(actions)}}
    return values | {f"{kind}.{at}": 0.0 for kind in (BIAS, NOISE) for at in range(observations)}


class Distortion:
    """For one episode."""

    def __init__(
        self, values: Mapping[str, float], observations: int, actions: int, rng: np.random.Generator
    ) -> None:
        self.bias: Floats = np.zeros(observations)
        """Beside what the values give."""
        self._values, self._noise = values, vector_of(values, NOISE, observations)
        self._gain, self._rng = vector_of(values, GAIN, actions), rng if self._noise.any() else None
        self._begun = False
        self._on_the_way: deque[Floats] = deque(np.zeros((round(values.get(LATENCY, 0)), actions)))

    def observed(self, truth: Floats) -> Floats:
        if not self._begun:
            self.bias, self._begun = self.bias + bias_at(self._values, truth), True
        noise = self._noise * self._rng.standard_normal(len(truth)) if self._rng else 0
        return truth + self.bias + noise

    def executed(self, command: Floats) -> Floats:
        """Zeros come first, until the delay is over."""
        self._on_the_way.append(command)
        return self._gain * self._on_the_way.popleft()
