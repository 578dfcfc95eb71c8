"""Copying an episode's part of a video packet by packet: the same pictures, with no encoding."""

import io
from contextlib import ExitStack, suppress
from fractions import Fraction
from typing import NamedTuple

import av

from robot_flywheel.episodes.episode import VideoRef
from robot_flywheel.episodes.video import frames_in, open_video
from robot_flywheel.errors import InputError
from robot_flywheel.store.base import Store

_CODECS = ("av1", "h264", "hevc")
_KEY_FRAME_EVERY = 30
"""A trainer decodes from a key frame for each sample. With fewer, encoding again is worth it."""


class Coding(NamedTuple):
    codec: str
    pixel_format: str
    height: int
    width: int


class Copied(NamedTuple):
    mp4: bytes
    lead: int
    """The frames before the episode's first, since a copy must begin at a key frame."""
    first: av.VideoFrame


class StreamCopier(ExitStack):
    """It keeps the last file open, since opening one reads the index of all its episodes."""

    def __init__(self, store: Store, fps: float, may_lead: bool = True) -> None:
        """Without `may_lead`, only frames that begin at a key frame are copied."""
        super().__init__()
        self._may_lead = may_lead
        self._store, self._rate = store, Fraction(fps).limit_denominator(1001)
        self._key: str | None = None

    def coding(self, ref: VideoRef, count: int) -> Coding | None:
        """None if those frames cannot be copied."""
        if ref.stills or ref.times is not None or ref.depth is not None:
            return None
        with suppress(InputError, av.FFmpegError):
            if (packets := self._packets(ref, count)) and (self._may_lead or len(packets) == count):
                context = self._container.streams.video[0].codec_context
                name = context.codec.canonical_name
                return Coding(name, context.pix_fmt or "", context.height, context.width)
        return None

    def copy(self, ref: VideoRef, count: int) -> Copied | None:
        """For frames that have a `coding`. None if the first does not decode."""
        with suppress(av.FFmpegError):
            packets, buffer = self._packets(ref, count), io.BytesIO()
            source = self._container.streams.video[0]
            with av.open(buffer, "w", format="mp4") as container:
                stream = container.add_stream_from_template(source, opaque=True)
                stream.time_base = tick = 1 / self._rate
                for number, packet in enumerate(packets):
                    packet.stream, packet.time_base = stream, tick
                    packet.pts, packet.dts, packet.duration = number, number, 1
                    container.mux(packet)
            if packets and (first := next(frames_in(self._container, ref), None)):
                return Copied(buffer.getvalue(), len(packets) - count, first)
        return None

    def _packets(self, ref: VideoRef, count: int) -> list[av.Packet]:
        """From the key frame before. None unless each is one picture, stored in the order shown."""
        if ref.key != self._key:
            self.close()
            self._key = None
            self._container = self.enter_context(open_video(self._store, ref.key))
            self._key = ref.key
        if "mp4" not in self._container.format.name or not self._container.streams.video:
            return []
        stream = self._container.streams.video[0]
        if not (stream.average_rate and stream.time_base and stream.codec_context):
            return []
        if stream.codec_context.codec.canonical_name not in _CODECS:
            return []
        ticks, zero = float(1 / (stream.average_rate * stream.time_base)), stream.start_time or 0
        self._container.seek(round(zero + ref.first_frame * ticks), stream=stream)
        packets: list[av.Packet] = []
        expected, since_key = None, _KEY_FRAME_EVERY
        for packet in self._container.demux(stream):
            if packet.pts is None or packet.is_discard or packet.is_corrupt:
                break
            number = round((packet.pts - zero) / ticks)
            since_key = 0 if packet.is_keyframe else since_key + 1
            in_order = number <= ref.first_frame if expected is None else number == expected
            if not in_order or since_key >= _KEY_FRAME_EVERY:
                break
            if packet.is_keyframe and number <= ref.first_frame:
                packets.clear()
            packets.append(packet)
            if (expected := number + 1) == ref.first_frame + count:
                return packets
        return []
