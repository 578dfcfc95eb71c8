"""An episode's cameras side by side in one picture, so that any player shows them in step."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import accumulate, repeat

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from robot_flywheel.episodes.episode import Episode, VideoRef
from robot_flywheel.episodes.sight import short_name
from robot_flywheel.episodes.video import CLIP_ENCODING, CLIP_SIDE, is_filmed, read_frames
from robot_flywheel.episodes.video_encoding import VideoEncoder
from robot_flywheel.errors import InputError
from robot_flywheel.store.base import Store

_MOST_IN_A_ROW = 3
_NAME_HEIGHT = 20


class Mosaic:
    """Those of `cameras` whose video is there, at one height, and none over `longest` pixels."""

    def __init__(
        self, store: Store, episode: Episode, cameras: Sequence[str], longest: int = CLIP_SIDE
    ) -> None:
        self._store, self._videos, shapes = store, episode.videos, {}
        for camera in (one for one in cameras if is_filmed(store, episode, one)):
            with suppress(InputError):
                (picture,) = read_frames(store, episode.videos[camera], 1)
                shapes[camera] = picture.shape[:2]
        self.cameras = list(shapes)
        highest = max((height for height, _ in shapes.values()), default=0)
        height = _even(min([highest, *(longest * h / max(h, w) for h, w in shapes.values())]))
        self._sizes = {one: (height, _even(height * w / h)) for one, (h, w) in shapes.items()}

    def pictures(self, first: int, count: int) -> Iterator[NDArray[np.uint8]]:
        """(height, width, 3) RGB, for `count` frames from `first`. It needs a camera."""
        background, corners = self._layout()
        reels = {
            camera: _or_black(self._store, self._videos[camera].from_frame(first), count, size)
            for camera, size in self._sizes.items()
        }
        for _ in range(count):
            picture = background.copy()
            for camera, (top, left) in corners.items():
                height, width = self._sizes[camera]
                picture[top : top + height, left : left + width] = next(reels[camera])
            yield picture

    def clip(self, first: int, count: int, fps: float) -> bytes:
        """An H.264 mp4 in which frame `first` + t is shown at exactly t / fps seconds."""
        height, width, _ = self._layout()[0].shape
        video = VideoEncoder(height, width, fps, "yuv420p", CLIP_ENCODING)
        for picture in self.pictures(first, count):
            video.add(picture)
        return video.finish()

    def _layout(self) -> tuple[NDArray[np.uint8], dict[str, tuple[int, int]]]:
        """A picture of the cameras' names, and each one's top left corner in it."""
        count = len(self.cameras)
        across = count if count <= _MOST_IN_A_ROW else math.ceil(math.sqrt(count))
        above = _NAME_HEIGHT if count > 1 else 0
        corners: dict[str, tuple[int, int]] = {}
        bottom = right = 0
        for start in range(0, count, across):
            row = self.cameras[start : start + across]
            *lefts, end = accumulate((self._sizes[one][1] for one in row), initial=0)
            corners |= {one: (bottom + above, left) for one, left in zip(row, lefts, strict=True)}
            bottom, right = bottom + above + self._sizes[row[0]][0], max(right, end)
        image = Image.new("RGB", (right, bottom))
        for camera, (top, left) in corners.items():
            ImageDraw.Draw(image).text((left + 4, top - above), short_name(camera), font_size=15)
        return np.array(image), corners


def _or_black(
    store: Store, ref: VideoRef, count: int, size: tuple[int, int]
) -> Iterator[NDArray[np.uint8]]:
    """A video that is damaged part of the way through does not take the others with it."""
    with suppress(InputError):
        yield from read_frames(store, ref, count, size)
    yield from repeat(np.zeros((*size, 3), np.uint8))


def _even(pixels: float) -> int:
    """H.264 in a browser needs even sides."""
    return max(2, int(pixels) // 2 * 2)
