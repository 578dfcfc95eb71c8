"""Recording every camera that one episode is handed, whether or not its policy looks at it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from robot_flywheel.episodes.channels import Channels
from robot_flywheel.episodes.episode import Pictures
from robot_flywheel.episodes.sight import short_name
from robot_flywheel.robot.periodic import WarnOnce
from robot_flywheel.robot.video_recorder import Video, VideoRecorder


class Cameras:
    def __init__(self, channels: Channels, warn: WarnOnce, taken: Sequence[str] = ()) -> None:
        """`taken` are the cameras of an external policy, which its channels do not declare."""
        self._fps, self._warn = channels.fps, warn
        self._cameras = [camera.key for camera in channels.cameras]
        self._declared = {*channels.observations, *self._cameras}
        self._cameras += taken
        self._reels: dict[str, VideoRecorder] = {}

    def __contains__(self, key: str) -> bool:
        """Whether that camera has had a frame."""
        return key in self._reels

    def by_key(self, observations: Mapping[str, Any]) -> Mapping[str, Any]:
        """The same, with the release's cameras under their keys, whatever the robot calls them."""
        named = dict(observations)
        for key in observations.keys() - self._declared:
            for camera in self._cameras:
                is_it = key == short_name(camera) or _video_name(str(key)) == camera
                if is_it and named.get(camera) is None and key in named:
                    named[camera] = named.pop(key)
        return named

    def others(self, observations: Mapping[str, Any]) -> dict[str, Pictures]:
        """The frames that the release does not declare, by LeRobot's key.

        The policy can do without them, so one that cannot be recorded is told of, and not raised.
        """
        frames = {}
        for key, value in observations.items():
            if key in self._declared or value is None:
                continue
            try:
                frame = np.asarray(value)
            except (TypeError, ValueError, RuntimeError):  # such as a tensor on a GPU
                frame = np.array(None)
            name = _video_name(str(key))
            reel = self._reels.get(name)
            if not (frame.dtype == np.uint8 and frame.shape[2:] == (3,) and frame.size):
                problem = "It is no channel, and a camera's frame is (height, width, 3) RGB uint8"
            elif reel and frame.shape[:2] != reel.size:
                problem = f"The episode began with frames of {reel.size}, and the last is held"
            elif name in frames or name in self._declared:
                problem = f"Another key is recorded as {name}"
            else:
                frames[name] = frame
                continue
            what = f"{key}, {frame.dtype} of shape {frame.shape},"
            self._warn(f"unrecorded {key}", f"{what} is not recorded. {problem}.")
        return frames

    def add(self, frames: Mapping[str, Pictures], step: int) -> None:
        """One frame, (height, width, 3), for each camera that has a new one. It never waits."""
        for key in frames.keys() - self._reels.keys():
            height, width, _ = frames[key].shape
            self._reels[key] = VideoRecorder(key, (height, width), self._fps, late=step)
            if step:
                message = f"{key} had no frame until step {step}. Earlier steps show that frame."
                self._warn(f"late {key}", message)
        for key, reel in self._reels.items():
            reel.add(frames.get(key))

    def finish(self, steps: int) -> dict[str, Video]:
        reels, self._reels = self._reels, {}
        return {key: video for key in sorted(reels) if (video := reels[key].finish(steps))}


def _video_name(key: str) -> str:
    """`front`, as LeRobot's robots call a camera, is `observation.images.front` in a dataset."""
    plain = key.strip("/").replace("/", ".").replace("\\", ".")
    return plain if plain.startswith("observation.") else f"observation.images.{plain}"
