"""A release's encoder: from a camera's raw frames to the channel that its policy reads."""

from collections.abc import Mapping
from copy import copy
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from robot_flywheel.episodes.channels import Channels
from robot_flywheel.episodes.episode import Floats, Mask, Pictures
from robot_flywheel.episodes.policy import Decision
from robot_flywheel.robot.runtime import OnnxPolicy, session_of

PICTURES = "pictures"
"""The graph's input: (B, H, W, 3) RGB bytes. Its preprocessing is part of it."""
OUTPUTS = ("features", "confidence")
SIMULATED = "simulated_features"
"""An optional output, for the simulator's camera, which is not mounted quite as the site's is."""


class ImageEncoder:
    def __init__(self, encoder: bytes, channels: Channels, real: bool = True) -> None:
        assert channels.camera, "only a project with a camera has an encoder"
        self.camera, self._session = channels.camera, session_of(encoder)
        self._origins = channels.origins()
        has_own = SIMULATED in [output.name for output in self._session.get_outputs()]
        self._outputs = (SIMULATED, OUTPUTS[1]) if has_own and not real else OUTPUTS

    def look(self, pictures: Pictures) -> tuple[Floats, Floats]:
        """Features, (B, n), and confidence in them, (B,)."""
        features, confidence = self._session.run(self._outputs, {PICTURES: pictures})
        return features, confidence

    def channel(self, features: Floats, observations: Mapping[str, Floats]) -> Floats:
        """(B, n): each feature, less what the camera's `relative_to` measures it from."""
        relative = np.array(features, np.float32)
        for element, (key, index) in self._origins.items():
            relative[:, element] -= observations[key][:, index]
        return relative


class CameraPolicy:
    """A policy behind its encoder. A step that brings no picture keeps the last one's features.

    Before any picture, the channel itself must be given, as in a replay of recorded features.
    """

    def __init__(self, policy: OnnxPolicy, image_encoder: ImageEncoder) -> None:
        self.camera, self._policy, self.image_encoder = image_encoder.camera, policy, image_encoder
        self._last: tuple[Floats, Floats] | None = None

    def another(self) -> Self:
        twin = copy(self)
        twin._policy, twin._last = self._policy.another(), None
        return twin

    def reset(self, mask: Mask) -> None:
        self._policy.reset(mask)
        self._last = None if mask.all() else self._last

    def narrow(self, running: Mask) -> None:
        self._policy.narrow(running)

    def see(self, observations: Mapping[str, NDArray[Any]]) -> dict[str, Floats]:
        """The camera's channel, with no step of the policy. Nothing before the first picture."""
        if self.camera.key in observations:
            self._last = self.image_encoder.look(observations[self.camera.key])
        if self._last is None:
            return {}
        return {self.camera.feeds: self.image_encoder.channel(self._last[0], observations)}

    def act(self, observations: Mapping[str, NDArray[Any]]) -> Decision:
        seen = self.see(observations)
        action, confidence, _ = self._policy.act({**observations, **seen})
        sureness = confidence if self._last is None else self._last[1]
        return Decision(action, np.minimum(confidence, sureness), seen)
