"""Whether each video is long enough for its episodes, by its header. Nothing is decoded."""

from collections.abc import Collection, Iterator
from functools import cache

from robot_flywheel.episodes.integrity import Finding
from robot_flywheel.episodes.lerobot.index import Declared
from robot_flywheel.store.base import Store


def check_videos(
    store: Store, declared: list[Declared], keys: Collection[str], fps: float
) -> Iterator[Finding]:
    frames_in = cache(lambda key: _count_frames(store, key, fps))
    for episode in declared:
        for camera, (key, first) in episode.videos.items():
            if key in keys and (found := max(frames_in(key) - first, 0)) < (episode.length or 1):
                message = (
                    f"Episode {episode.index} has {episode.length} frames, and "
                    f"{store.locate(key)} has {found} readable for it."
                )
                yield Finding(episode.index, camera, "short_video", message, False)


def _count_frames(store: Store, key: str, fps: float) -> int:
    """0 if it is no video, as when a copy stopped before the header, which mp4 puts last."""
    import av

    # Named, so that a playlist posing as a video cannot make FFmpeg open other files.
    options = {"format_whitelist": "mov,matroska,avi"}
    try:
        with store.open(key) as file, av.open(file, "r", options=options) as container:
            if not container.streams.video:
                return 0
            seconds = (container.duration or 0) / av.time_base
            return container.streams.video[0].frames or round(seconds * fps)
    except (av.FFmpegError, OSError):
        return 0
