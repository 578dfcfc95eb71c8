"""What can be wrapped around any simulator: action delay and gain, observation bias and noise.

Each is a scene value, so it is randomised, stressed and calibrated like a simulator's own.
"""

from collections import deque
from collections.abc import Mapping

import numpy as np

from robot_flywheel.episodes.episode import Floats
from robot_flywheel.sim.cell import LATENCY

GAIN, BIAS, NOISE = "action_gain", "observation_bias", "observation_noise"


def neutral_values(observations: int, actions: int) -> dict[str, float]:
    """Every name, with the value that changes nothing. A number is a place in the flat vector."""
    values = {LATENCY: 0.0, **{f"{GAIN}.{at}": 1.0 for at in range(actions)}}
    return values | {f"{kind}.{at}": 0.0 for kind in (BIAS, NOISE) for at in range(observations)}


class Distortion:
    """For one episode."""

    def __init__(
        self, values: Mapping[str, float], observations: int, actions: int, rng: np.random.Generator
    ) -> None:
        def vector(kind: str, width: int, neutral: float) -> Floats:
            return np.array([values.get(f"{kind}.{at}", neutral) for at in range(width)])

        self.bias, self._noise = vector(BIAS, observations, 0), vector(NOISE, observations, 0)
        self._gain, self._rng = vector(GAIN, actions, 1), rng if self._noise.any() else None
        self._on_the_way: deque[Floats] = deque(np.zeros((round(values.get(LATENCY, 0)), actions)))

    def observed(self, truth: Floats) -> Floats:
        noise = self._noise * self._rng.standard_normal(len(truth)) if self._rng else 0
        return truth + self.bias + noise

    def executed(self, command: Floats) -> Floats:
        """Zeros come first, until the delay is over."""
        self._on_the_way.append(command)
        return self._gain * self._on_the_way.popleft()
