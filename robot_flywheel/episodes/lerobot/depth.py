"""Depth video, whose values are codes for distances and so must not change."""

import io
from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray

_TOP_CODE = 4095
_DEFAULTS = {"depth_min": 0.01, "depth_max": 10.0, "shift": 3.5, "use_log": True}
"""In metres: what LeRobot assumes where a feature does not say."""
# One thread gives the same bytes on any machine. Frequent key frames make random access quick.
_LOSSLESS = "lossless=1:keyint=15:bframes=0:pools=none:frame-threads=1:log-level=none"


def lossless_clip(frames: Iterable[av.VideoFrame], fps: float) -> bytes:
    """An mp4 of exactly these pictures: HEVC as LeRobot writes, or FFV1 where that cannot."""
    rate, buffer = Fraction(fps).limit_denominator(1001), io.BytesIO()
    with av.open(buffer, "w", format="mp4") as container:
        for number, frame in enumerate(frames):
            if not number:
                stream = _stream_for(container, frame, rate)
            frame.pts, frame.time_base, frame.duration = number, 1 / rate, 1
            frame.pict_type = av.video.frame.PictureType.NONE
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return buffer.getvalue()


def sample_distances(frame: av.VideoFrame, scale: Mapping[str, Any]) -> NDArray[np.floating]:
    """(N, 1) as LeRobot decodes them, in the feature's `depth_unit`, or else in millimetres."""
    near, far, shift, use_log = (scale.get(f"video.{k}", usual) for k, usual in _DEFAULTS.items())
    share = frame.to_ndarray(format="gray12le")[::8, ::8].reshape(-1, 1) / _TOP_CODE
    if use_log:
        metres = (near + shift) * ((far + shift) / (near + shift)) ** share - shift
    else:
        metres = near + (far - near) * share
    return np.asarray(metres * (1 if scale.get("depth_unit") == "m" else 1000))


def _stream_for(
    container: av.container.OutputContainer, frame: av.VideoFrame, rate: Fraction
) -> av.VideoStream:
    formats = {one.name for one in av.Codec("libx265", "w").video_formats or ()}
    if frame.format.name in formats and min(frame.width, frame.height) >= 16:
        options = {"preset": "ultrafast", "x265-params": _LOSSLESS}
        stream = container.add_stream("libx265", rate=rate, options=options)
    else:
        stream = container.add_stream("ffv1", rate=rate)
    assert isinstance(stream, av.VideoStream)
    stream.width, stream.height, stream.pix_fmt = frame.width, frame.height, frame.format.name
    stream.codec_context.color_range = frame.color_range
    return stream
