"""One episode on a robot, while it is happening."""

import time
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from robot_flywheel.episodes.channels import Channel
from robot_flywheel.episodes.episode import Episode, Floats, Origin
from robot_flywheel.errors import FlywheelError, InputError
from robot_flywheel.robot.release import Release


class LiveEpisode:
    """Runs the policy and records every step. Get one from `Robot.episode`."""

    def __init__(self, release: Release, origin: Origin) -> None:
        self.origin = origin
        self.success: bool | None = None
        """Set this to the robot's own opinion of the outcome, if it has one."""
        self._channels = release.manifest.channels
        self._policy = release.policy()
        self._policy.reset(np.ones(1, bool))
        self._observations: list[dict[str, Floats]] = []
        self._steps: list[tuple[float, Floats, float, bool]] = []

    def act(
        self, observations: Mapping[str, ArrayLike], takeover: ArrayLike | None = None
    ) -> tuple[Floats, float]:
        """The action to send, and the policy's confidence from 0 to 1.

        While a person drives, pass their action as `takeover`. It is recorded and returned, and
        the policy keeps watching so that it can take control back.
        """
        seen = {
            key: _vector(observations.get(key), channel, key)
            for key, channel in self._channels.observations.items()
        }
        decision = self._policy.act({key: values[None] for key, values in seen.items()})
        action, confidence = decision.action[0], float(decision.confidence[0])
        if takeover is not None:
            action = _vector(takeover, self._channels.action, "takeover")
        elif not np.isfinite(action).all():
            raise FlywheelError(f"{self.origin.release} returned {action}. Stop the robot.")
        self._observations.append(seen)
        self._steps.append((time.monotonic(), action.copy(), confidence, takeover is not None))
        return action, confidence

    def recorded(self) -> Episode | None:
        """None if it never acted."""
        if not self._steps:
            return None
        times, actions, confidence, takeover = map(np.array, zip(*self._steps, strict=True))
        return Episode(
            index=0,
            timestamps=times - times[0],
            observations={
                key: np.array([seen[key] for seen in self._observations])
                for key in self._channels.observations
            },
            action=actions,
            takeover=takeover,
            confidence=confidence.astype(np.float32),
            reported_success=self.success,
            origin=self.origin,
        )


def _vector(values: ArrayLike | None, channel: Channel, key: str) -> Floats:
    """A copy, since drivers reuse their buffers."""
    vector = np.array(() if values is None else values, np.float32, ndmin=1)
    if vector.shape != (len(channel.names),) or not np.isfinite(vector).all():
        raise InputError(
            f"{key} is {'missing' if values is None else vector}. "
            f"Pass {len(channel.names)} finite numbers: {', '.join(channel.names)}."
        )
    return vector
