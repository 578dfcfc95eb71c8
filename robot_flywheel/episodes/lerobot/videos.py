"""The videos of a dataset that is being written, and what its metadata says of them."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from robot_flywheel.episodes.episode import Episode
from robot_flywheel.errors import InputError

FILES_PER_CHUNK = 1000
VIDEO_PATH = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"
VIDEO_FRAMES = 3000
"""A video that has this many frames takes no more episodes. Opening one reads its whole index."""


class Footage(NamedTuple):
    """A camera whose videos are in place already, each at its `video_key`."""

    height: int
    width: int
    pixels: NDArray[Any]
    """(N, 3) in 0..1, or (N, 1) distances: a sample of one size from each filmed episode."""
    places: Sequence[tuple[int, int] | None] | None = None
    """Each episode's file and first frame, if it has any. By default each has a file of its own."""
    depth: dict[str, Any] | None = None
    """For a depth video, its scale, as LeRobot names it."""
    coding: tuple[str, str] | None = None
    """The codec and the pixel format, unless they are those that `film` gives."""

    def samples(self, episodes: int) -> list[NDArray[Any]]:
        """Each episode's own `pixels`."""
        filmed = [bool(place) for place in self.places] if self.places else [True] * episodes
        shares = iter(np.array_split(self.pixels, sum(filmed)))
        return [next(shares) if one else self.pixels[:0] for one in filmed]

    def listing(self, lengths: Sequence[int], fps: float) -> dict[str, list[float | None]]:
        """The camera's columns in the table of episodes."""
        places = self.places or [(episode, 0) for episode in range(len(lengths))]
        rows = [
            (*divmod(place[0], FILES_PER_CHUNK), place[1] / fps, (place[1] + length) / fps)
            if place
            else (None,) * 4
            for place, length in zip(places, lengths, strict=True)
        ]
        names = ("chunk_index", "file_index", "from_timestamp", "to_timestamp")
        return {name: [row[column] for row in rows] for column, name in enumerate(names)}


def video_key(camera: str, file: int) -> str:
    chunk, file = divmod(file, FILES_PER_CHUNK)
    return VIDEO_PATH.format(video_key=camera, chunk_index=chunk, file_index=file)


def sample_pixels(pictures: Sequence[NDArray[np.uint8]]) -> NDArray[Any]:
    return np.concatenate([one[::8, ::8].reshape(-1, 3) for one in pictures], dtype=float) / 255


def film(
    put: Callable[[str, bytes], None], camera: str, episodes: Sequence[Episode], fps: float
) -> Footage:
    """Encode the episodes' `pictures`, each starting on a key frame."""
    from robot_flywheel.episodes.video_encoding import VideoEncoder  # PyAV is slow to load

    height, width = next(e.pictures[camera] for e in episodes if camera in e.pictures).shape[1:3]
    places: list[tuple[int, int] | None] = []
    video, file = None, 0
    for episode in episodes:
        if (pictures := episode.pictures.get(camera)) is None or not len(episode):
            places.append(None)
            continue
        if video and video.frames >= VIDEO_FRAMES:
            put(video_key(camera, file), video.finish())
            video, file = None, file + 1
        video = video or VideoEncoder(height, width, fps, pixel_format(height, width))
        places.append((file, video.frames))
        for number, picture in enumerate(pictures):
            video.add(picture, key=number == 0)
        video.hold(len(episode) - len(pictures))
    if video:
        put(video_key(camera, file), video.finish())
    firsts = [e.pictures[camera][0] for e, place in zip(episodes, places, strict=True) if place]
    return Footage(height, width, sample_pixels(firsts), places)


def check_pictures(episodes: Iterable[Episode]) -> None:
    sizes: dict[str, tuple[int, ...]] = {}
    for episode in episodes:
        for camera, pictures in episode.pictures.items():
            size = sizes.setdefault(camera, pictures.shape[1:3])
            fits = pictures.shape[1:] == (*size, 3) and 1 <= len(pictures) <= len(episode)
            if not fits or pictures.dtype != np.uint8:
                raise InputError(
                    f"Episode {episode.index} has {camera} as {pictures.dtype} {pictures.shape}. "
                    f"It needs 1 to {len(episode)} uint8 pictures, each (height, width, 3) and "
                    "the same size in every episode."
                )


def pixel_format(height: int, width: int) -> str:
    """The usual one halves the colour's resolution, so it takes only even sides."""
    return "yuv444p" if height % 2 or width % 2 else "yuv420p"


def video_feature(video: Footage, fps: float) -> dict[str, Any]:
    height, width, is_depth = video.height, video.width, video.depth is not None
    channels = 1 if is_depth else 3
    facts: dict[str, Any] = {"height": height, "width": width, "channels": channels, "fps": fps}
    facts["codec"], facts["pix_fmt"] = video.coding or ("h264", pixel_format(height, width))
    info = {f"video.{name}": value for name, value in facts.items()} | (video.depth or {})
    return {
        "dtype": "video",
        "shape": [height, width, channels],
        "names": ["height", "width", "channels"],
        "info": info | {"has_audio": False, "is_depth_map": is_depth},
    }
