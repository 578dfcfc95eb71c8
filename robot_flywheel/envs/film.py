"""An episode's cameras, encoded as it runs."""

from collections.abc import Mapping

from robot_flywheel.envs.spaces import Spaces
from robot_flywheel.episodes.clip import Clip
from robot_flywheel.episodes.episode import Pictures
from robot_flywheel.episodes.lerobot.videos import pixel_format
from robot_flywheel.episodes.video_encoding import VideoEncoder


class Film:
    def __init__(self, spaces: Spaces, fps: float) -> None:
        self._sizes = {box.key: (box.shape[0], box.shape[1]) for box in spaces.cameras}
        self._videos = {
            key: VideoEncoder(*size, fps, pixel_format(*size)) for key, size in self._sizes.items()
        }

    def add(self, pictures: Mapping[str, Pictures]) -> None:
        for key, video in self._videos.items():
            video.add(pictures[key])

    def clips(self) -> dict[str, Clip]:
        return {
            key: Clip(video.finish(), (video.frames, *self._sizes[key], 3))
            for key, video in self._videos.items()
        }
