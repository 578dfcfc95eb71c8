"""Exploration: a small offset on a policy's actions, constant through each episode."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from robot_flywheel.episodes.episode import Floats, Ints, Mask
from robot_flywheel.episodes.policy import Decision, Policy
from robot_flywheel.robot.limiter import Limiter

CUT_OFF = 2.5
"""No offset is larger than this many deviations."""
RAMP_S = 0.1


def draw_offsets(
    deviation: Sequence[float] | Floats, count: int, rng: np.random.Generator
) -> Floats:
    """(count, n) in the action's units, one row for each episode."""
    normal = rng.standard_normal((count, len(deviation))).clip(-CUT_OFF, CUT_OFF)
    return (normal * deviation + 0.0).astype(np.float32)  # the sum turns -0.0 into 0.0


def ramp(frames: Ints, fps: float) -> Floats:
    """The share of the offset that is added in each of these frames, counted from 0."""
    progress = np.minimum((frames + 1) / max(round(RAMP_S * fps), 1), 1)
    return (progress**2 * (3 - 2 * progress)).astype(np.float32)


class Perturber:
    """Adds to each episode's actions the next of `offsets`, and nothing once those run out.

    Episodes that begin in the same step take them lowest row first, as rows take scenes.
    """

    def __init__(
        self, offsets: Iterable[Floats], fps: float, limiter: Limiter | None = None
    ) -> None:
        self._offsets, self._fps, self._limiter = iter(offsets), fps, limiter
        self._frames = np.zeros(1, int)
        self._held: Floats = np.zeros((0, 0), np.float32)
        self._sent: Floats = self._held

    def reset(self, mask: Mask) -> None:
        same_rows = len(mask) == len(self._frames)
        self._frames = np.where(mask, 0, self._frames if same_rows else 0)

    def perturb(self, action: Floats) -> Floats:
        """One step's (B, n) actions, with their offsets and within the limits."""
        if self._held.shape != action.shape:
            self._held, self._sent = np.zeros((2, *action.shape), np.float32)
        fresh = self._frames == 0
        for row in np.flatnonzero(fresh):
            self._held[row] = next(self._offsets, 0)
        moved: Floats = action + self._held * ramp(self._frames, self._fps)[:, None]
        if self._limiter:
            moved = self._limiter.within(moved, np.where(fresh[:, None], moved, self._sent))
        self._sent, self._frames = moved.copy(), self._frames + 1
        return moved


class PerturbedPolicy:
    """A policy whose actions go through a `Perturber`."""

    def __init__(
        self, policy: Policy, offsets: Iterable[Floats], fps: float, limiter: Limiter | None = None
    ) -> None:
        self.inner, self._perturber = policy, Perturber(offsets, fps, limiter)
        for optional in ("encoded_cameras", "narrow"):  # a rollout looks for them
            if hasattr(policy, optional):
                setattr(self, optional, getattr(policy, optional))

    def reset(self, mask: Mask) -> None:
        self.inner.reset(mask)
        self._perturber.reset(mask)

    def act(self, observations: Mapping[str, Floats]) -> Decision:
        decision = self.inner.act(observations)
        return decision._replace(action=self._perturber.perturb(decision.action))


def with_offsets(
    policy: Callable[[], Policy], offsets: Floats, fps: float, limiter: Limiter | None = None
) -> Callable[[], Policy]:
    """For one run of one batch of scenes, which has a row of `offsets` for each scene in order.

    Shards that run at the same time each need their own.
    """
    left = iter(offsets)
    return lambda: PerturbedPolicy(policy(), left, fps, limiter)
