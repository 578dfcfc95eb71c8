"""Encoding pictures as H.264."""

import io
from collections.abc import Mapping
from fractions import Fraction

import av
import numpy as np
from av.video.frame import PictureType
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

# A fixed quantiser gives a picture the same quality however long it is held. One thread gives
# the same bytes every time.
_ENCODING = {
    "preset": "ultrafast",
    "qp": "23",
    "x264-params": "deblock=0,0",
    "forced-idr": "1",
    "threads": "1",
}


class VideoEncoder:
    """An mp4 in the making, in which frame t is shown at exactly t / fps seconds."""

    def __init__(
        self,
        height: int,
        width: int,
        fps: float,
        pixel_format: str,
        options: Mapping[str, str] = _ENCODING,
    ) -> None:
        self.frames = 0
        self._buffer = io.BytesIO()
        self._container = av.open(self._buffer, "w", format="mp4")
        rate = Fraction(fps).limit_denominator(1001)
        self._stream = self._container.add_stream("libx264", rate=rate, options=dict(options))
        self._stream.width, self._stream.height, self._stream.pix_fmt = width, height, pixel_format
        self._tick, self._converter = 1 / rate, VideoReformatter()

    @property
    def size(self) -> int:
        """In bytes, so far."""
        return self._buffer.tell()

    def add(self, picture: NDArray[np.uint8], key: bool = False) -> None:
        """One frame. Reading can start cheaply at a `key` frame."""
        frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), format="rgb24")
        self._shown = self._converter.reformat(frame, format=self._stream.pix_fmt)
        self._shown.time_base, self._shown.duration = self._tick, 1
        self._encode(PictureType.I if key else PictureType.NONE)

    def hold(self, frames: int) -> None:
        """Show the last picture for that many more frames."""
        for _ in range(frames):
            self._encode(PictureType.NONE)

    def finish(self) -> bytes:
        self._container.mux(self._stream.encode())
        self._container.close()
        return self._buffer.getvalue()

    def _encode(self, kind: PictureType) -> None:
        self._shown.pts, self._shown.pict_type = self.frames, kind
        self._container.mux(self._stream.encode(self._shown))
        self.frames += 1
