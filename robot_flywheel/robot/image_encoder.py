"""A release's encoder: from its cameras' raw frames to the channel that its policy reads."""

from collections.abc import Mapping
from copy import copy
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from robot_flywheel.episodes.channels import Channels
from robot_flywheel.episodes.episode import Floats, Mask, Pictures
from robot_flywheel.episodes.policy import Decision
from robot_flywheel.errors import InputError
from robot_flywheel.robot.runtime import OnnxPolicy, session_of

PICTURES = "pictures"
"""The graph's input: (B, H, W, 3) RGB bytes. Its preprocessing is part of it."""
OUTPUTS = ("features", "confidence")
SIMULATED = "simulated_features"
"""An optional output, for the simulator's camera, which is not mounted quite as the site's is."""


class ImageEncoder:
    def __init__(self, encoder: bytes, channels: Channels, real: bool = True) -> None:
        assert channels.cameras, "only a project with a camera has an encoder"
        self.cameras, self._session = channels.cameras, session_of(encoder)
        self.feeds, self.is_frozen = self.cameras[0].feeds, bool(channels.frozen)
        self._origins = channels.origins()
        has_own = SIMULATED in [output.name for output in self._session.get_outputs()]
        self._outputs = (SIMULATED, OUTPUTS[1]) if has_own and not real else OUTPUTS

    def look(self, pictures: Pictures) -> tuple[Floats, Floats]:
        """One camera's features, (B, n), and confidence in them, (B,)."""
        features, confidence = self._session.run(self._outputs, {PICTURES: pictures})
        return features, confidence

    def channel(self, features: Floats, observations: Mapping[str, Floats]) -> Floats:
        """(B, n): each feature, less what the camera's `relative_to` measures it from."""
        relative = np.array(features, np.float32)
        for element, (key, index) in self._origins.items():
            relative[:, element] -= observations[key][:, index]
        return relative


class CameraPolicy:
    """A policy behind its encoder. A camera that brings no picture keeps its last one's features.

    Before any picture, the channel itself must be given, as in a replay of recorded features.
    """

    def __init__(self, policy: OnnxPolicy, image_encoder: ImageEncoder) -> None:
        self._policy, self.image_encoder = policy, image_encoder
        self.encoded_cameras, self.tasks = image_encoder.cameras, policy.tasks
        self._last: dict[str, tuple[Floats, Floats]] = {}

    def another(self) -> Self:
        twin = copy(self)
        twin._policy, twin._last = self._policy.another(), {}
        return twin

    def reset(self, mask: Mask) -> None:
        self._policy.reset(mask)
        self._last = {} if mask.all() else self._last

    def narrow(self, running: Mask) -> None:
        self._policy.narrow(running)

    def see(self, observations: Mapping[str, NDArray[Any]]) -> dict[str, Floats]:
        """The cameras' channel, with no step of the policy. Nothing before the first picture."""
        keys, encoder = [camera.key for camera in self.encoded_cameras], self.image_encoder
        self._last |= {key: encoder.look(observations[key]) for key in keys if key in observations}
        if not self._last:
            return {}
        if lacking := [key for key in keys if key not in self._last]:
            raise InputError(f"The policy needs {' and '.join(lacking)}, which it was not given.")
        features = np.hstack([self._last[key][0] for key in keys])
        return {encoder.feeds: encoder.channel(features, observations)}

    def act(self, observations: Mapping[str, NDArray[Any]]) -> Decision:
        seen = self.see(observations)
        action, confidence, _ = self._policy.act({**observations, **seen})
        for _, sureness in self._last.values():
            confidence = np.minimum(confidence, sureness)
        return Decision(action, confidence, seen)
