"""One episode's pictures, encoded off the thread that controls the robot."""

import queue
import threading
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from robot_flywheel.episodes.lerobot.videos import pixel_format, sample_pixels
from robot_flywheel.episodes.video_encoding import VideoEncoder
from robot_flywheel.errors import FlywheelError
from robot_flywheel.robot.periodic import log, why

BACKLOG_BYTES = 64_000_000
"""Raw pictures that may wait for the encoder. Past that, the video holds the last one."""
VIDEO_BYTES = 200_000_000
"""An episode whose video outgrows this is recorded without it."""


class Video(NamedTuple):
    mp4: bytes
    size: tuple[int, int]
    """Height and width."""
    pixels: NDArray[np.floating]
    """(N, 3) in 0..1: a sample, for the dataset's statistics."""


class VideoRecorder:
    """`late` steps had passed before its first picture, which stands for them too."""

    def __init__(self, key: str, size: tuple[int, int], fps: float, late: int = 0) -> None:
        self._key, self.size, self._fps, self._late = key, size, fps, late
        self._steps: queue.SimpleQueue[NDArray[np.uint8] | Literal["hold", "end"]]
        self._steps = queue.SimpleQueue()
        pictures = max(2, BACKLOG_BYTES // (3 * size[0] * size[1]))
        self._room = threading.Semaphore(pictures)
        self._added, self._skipped = late, 0
        self._video: Video | None = None
        self._thread = threading.Thread(target=self._run, name="robot-flywheel", daemon=True)
        self._thread.start()

    def add(self, picture: NDArray[np.uint8] | None) -> None:
        """One step's frame, which never waits. Without a picture, the last is held."""
        fits = picture is not None and self._room.acquire(blocking=False)
        self._skipped += picture is not None and not fits
        # A copy, since drivers reuse their buffers.
        self._steps.put(np.array(picture) if fits else "hold")
        self._added += 1

    def finish(self, frames: int) -> Video | None:
        """Waits for the backlog. None if encoding failed, which is logged."""
        for _ in range(frames - self._added):
            self.add(None)
        self._steps.put("end")
        self._thread.join()
        if self._video and self._skipped:
            log.warning(
                "Encoding fell behind, so %d of %d frames of %s repeat the picture before.",
                *(self._skipped, frames, self._key),
            )
        return self._video

    def _run(self) -> None:
        try:
            self._video = self._encode()
        except Exception as error:  # noqa: BLE001 - a lost video must not stop the line
            log.error("An episode is recorded without its video from %s. %s", self._key, why(error))

    def _encode(self) -> Video:
        film = VideoEncoder(*self.size, self._fps, pixel_format(*self.size))
        while True:
            step = self._steps.get()
            if isinstance(step, np.ndarray):
                film.add(step)
                if film.frames == 1:
                    pixels = sample_pixels([step])
                    film.hold(self._late)
                self._room.release()
            elif step == "hold":
                film.hold(1)
            else:
                return Video(film.finish(), self.size, pixels)
            if film.size > VIDEO_BYTES:
                raise FlywheelError(f"It is over {VIDEO_BYTES / 1e6:g} MB. End episodes sooner.")
