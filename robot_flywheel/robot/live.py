"""One episode on a robot, while it is happening. Nothing here touches a disk or a network."""

import math
import time
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from robot_flywheel.episodes.channels import Channel
from robot_flywheel.episodes.episode import Episode, Floats, Origin
from robot_flywheel.errors import FlywheelError, InputError
from robot_flywheel.robot.cache import Ready


class LiveEpisode:
    """Runs the policy and records every step. Get one from `Robot.episode`."""

    def __init__(
        self, release: Ready, origin: Origin, level: str | None = None, code: str | None = None
    ) -> None:
        self.origin = origin
        self.level = level
        """How far the release has been shown to work. None in a trial, and where it is unknown."""
        self.code = code
        """The coded arm, if `flywheel trial` selected this episode. The operator may see it."""
        self.checkpoint: Path | None = release.checkpoint
        """The folder to run, if the release is an outside trainer's. Do not change it."""
        self.success: bool | None = None
        """Set this to the robot's own opinion of the outcome, if it has one."""
        self._channels = release.manifest.channels
        self._name = code or origin.release
        self._policy = release.policy and release.policy.another()
        if self._policy:
            self._policy.reset(np.ones(1, bool))
        self._observations: list[dict[str, Floats]] = []
        self._steps: list[tuple[float, Floats, float, bool]] = []
        self._ended = False

    def act(
        self, observations: Mapping[str, ArrayLike], takeover: ArrayLike | None = None
    ) -> tuple[Floats, float]:
        """The action to send, and the policy's confidence from 0 to 1.

        While a person drives, pass their action as `takeover`. It is recorded and returned, and
        the policy keeps watching so that it can take control back.
        """
        if self._policy is None:
            raise InputError(
                f"{self._name} is an outside trainer's checkpoint, which `act` cannot run. Run "
                "the folder `episode.checkpoint` yourself, and call `episode.record` at each step."
            )
        seen = self._seen(observations)
        decision = self._policy.act({key: values[None] for key, values in seen.items()})
        action, confidence = decision.action[0], float(decision.confidence[0])
        if takeover is not None:
            action = _vector(takeover, self._channels.action, "takeover")
        elif not _finite(action):
            raise FlywheelError(f"{self._name} returned {action}. Stop the robot.")
        self._add(seen, action.copy(), confidence, takeover is not None)
        return action, confidence

    def record(
        self,
        observations: Mapping[str, ArrayLike],
        action: ArrayLike,
        confidence: float | None = None,
        takeover: bool = False,
    ) -> None:
        """One step whose action the program chose itself, or with `takeover` a person."""
        if confidence is not None and not 0 <= confidence <= 1:
            raise InputError(f"confidence is {confidence}. Pass a number from 0 to 1, or None.")
        if not isinstance(takeover, bool | np.bool_):
            raise InputError("Pass the person's action as `action`, and takeover=True.")
        sent = _vector(action, self._channels.action, "action")
        sure = math.nan if confidence is None else float(confidence)
        self._add(self._seen(observations), sent, sure, bool(takeover))

    def end(self) -> Episode | None:
        """What was recorded, or None if it took no step."""
        self._ended = True
        if not (steps := self._steps):
            return None
        times, actions, confidence, takeover = map(np.array, zip(*steps, strict=True))
        # A step without a confidence, as in a takeover, keeps the last one. Ingest takes no gaps.
        known = np.flatnonzero(~np.isnan(confidence))
        nearest = (np.searchsorted(known, np.arange(len(steps)), "right") - 1).clip(0)
        return Episode(
            index=0,
            timestamps=times - times[0],
            observations={
                # An interrupt may have come between a step's two halves.
                key: np.array([seen[key] for seen in self._observations[: len(steps)]])
                for key in self._channels.observations
            },
            action=actions,
            takeover=takeover,
            confidence=confidence[known[nearest]].astype(np.float32) if len(known) else None,
            reported_success=None if self.success is None else bool(self.success),
            origin=self.origin,
        )

    def _seen(self, observations: Mapping[str, ArrayLike]) -> dict[str, Floats]:
        if self._ended:
            raise InputError("This episode has ended. Take its steps inside its `with` block.")
        return {
            key: _vector(observations.get(key), channel, key)
            for key, channel in self._channels.observations.items()
        }

    def _add(self, seen: dict[str, Floats], action: Floats, confidence: float, drove: bool) -> None:
        self._observations.append(seen)
        self._steps.append((time.monotonic(), action, confidence, drove))


def _finite(vector: Floats) -> bool:
    """Far quicker than numpy for so few numbers. No sum of float32 overflows a Python float."""
    return math.isfinite(sum(vector.tolist()))


def _vector(values: ArrayLike | None, channel: Channel, key: str) -> Floats:
    """A copy, since drivers reuse their buffers."""
    vector = np.array(() if values is None else values, np.float32, ndmin=1)
    if vector.shape != (len(channel.names),) or not _finite(vector):
        raise InputError(
            f"{key} is {'missing' if values is None else vector}. "
            f"Pass {len(channel.names)} finite numbers: {', '.join(channel.names)}."
        )
    return vector
