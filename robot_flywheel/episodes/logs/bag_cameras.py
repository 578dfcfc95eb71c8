"""A bag's cameras: topics of sensor_msgs/Image or CompressedImage. Pictures stay in the bag."""

import re
import struct
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from posixpath import dirname
from typing import NamedTuple

import av
import numpy as np

from robot_flywheel.episodes.episode import Ints
from robot_flywheel.episodes.logs.bag_folder import describe
from robot_flywheel.episodes.logs.bag_storage import Message, open_part
from robot_flywheel.episodes.logs.clocks import Times
from robot_flywheel.episodes.logs.messages import Decoder
from robot_flywheel.episodes.mapping import camera_key
from robot_flywheel.episodes.stills import BadPicture, decompressed, from_pixels
from robot_flywheel.errors import InputError
from robot_flywheel.store.base import Store

_RAW = {
    "rgb8": ("rgb24", 3),
    "bgr8": ("bgr24", 3),
    "8UC3": ("bgr24", 3),
    "rgba8": ("rgba", 4),
    "bgra8": ("bgra", 4),
    "mono8": ("gray", 1),
    "8UC1": ("gray", 1),
    **dict.fromkeys(("yuyv", "yuv422_yuy2", "uyvy", "yuv422"), ("yuyv422", 2)),
    **{f"bayer_{order}8": (f"bayer_{order}8", 1) for order in ("rggb", "bggr", "gbrg", "grbg")},
}
"""ROS's encoding, to FFmpeg's and the bytes in a pixel."""
_TRANSPORT = re.compile(r"(/(color|rgb))?(/image(_raw|_color|_rect\w*)?)?(/compressed)?$")
_TRIES = 3
"""A driver's first pictures may be broken. After this many, the topic is given up."""


class Sighting(NamedTuple):
    logged_ns: int
    stamp_ns: int
    part: int
    """The number of the bag's file that holds it."""


class CameraTopics:
    """When each camera's pictures were taken, noted as the messages go by."""

    def __init__(self, where: str) -> None:
        self._where = where
        self._seen: dict[str, list[Sighting]] = defaultdict(list)
        self._failures: dict[str, list[str]] = defaultdict(list)

    def add(self, message: Message, part: int) -> None:
        failures = self._failures[message.topic]
        if message.topic not in self._seen:
            if len(failures) >= _TRIES:
                return
            try:
                _picture(message, self._where)
            except (BadPicture, InputError) as error:
                failures.append(f"{'It is ' * isinstance(error, BadPicture)}{error}".rstrip("."))
                return
        # Both types begin with their header's stamp, so no picture need be copied for it.
        order = "<" if message.data[1:2] == b"\1" else ">"
        seconds, ns = struct.unpack_from(f"{order}iI", message.data.ljust(12, b"\0"), 4)
        self._seen[message.topic].append(Sighting(message.logged_ns, seconds * 10**9 + ns, part))

    def sightings(self) -> dict[str, tuple[Times, Ints]]:
        """Each readable topic's times, and the part that holds each of its pictures."""
        tables = {topic: np.array(seen, np.int64).T for topic, seen in self._seen.items()}
        return {topic: (Times(*table[:2]), table[2]) for topic, table in tables.items()}

    def why_unread(self, topic: str) -> str:
        return [*self._failures[topic], "It has no message"][0]


def usual_keys(topics: Collection[str]) -> dict[str, str]:
    """`/wrist/color/image_raw` is `observation.images.wrist`, unless another topic would be too."""

    def words(topic: str) -> str:
        return re.sub(r"\W+", "_", topic).strip("_")

    short = {topic: words(_TRANSPORT.sub("", topic, count=1)) for topic in topics}
    names = list(short.values())
    return {
        topic: camera_key(name if name and names.count(name) == 1 else words(topic))
        for topic, name in short.items()
    }


def pictures_at(
    store: Store, key: str, name: str, places: Sequence[int]
) -> Iterator[av.VideoFrame]:
    """`places` are log times, in order. The first is in the file `key`, or in a later one."""
    wanted = list(reversed(places))
    for part_key in _from_part(store, key):
        with open_part(store, part_key) as part:
            for message in part.messages([name], wanted[-1]):
                if message.logged_ns > wanted[-1]:
                    raise BadPicture("no longer there")
                if message.logged_ns == wanted[-1]:
                    picture = _picture(message, store.locate(part_key))
                    while wanted and wanted[-1] == message.logged_ns:
                        wanted.pop()
                        yield picture
                    if not wanted:
                        return


def _from_part(store: Store, key: str) -> Iterator[str]:
    yield key
    parts = describe(store, dirname(key)).parts
    yield from parts[parts.index(key) + 1 :] if key in parts else ()


def _picture(message: Message, where: str) -> av.VideoFrame:
    image = Decoder(message.topic, where).message(message.type, message.data)
    if hasattr(image, "format"):
        if "compressedDepth" in image.format:
            raise BadPicture("a depth map, and only colour and grey pictures are read")
        return decompressed(bytes(image.data), swapped="compressed rgb" in image.format)
    if (encoding := getattr(image, "encoding", None)) not in _RAW:
        raise BadPicture(f"encoded as {encoding}, and only {', '.join(_RAW)} are read")
    (pixel_format, depth), data = _RAW[encoding], np.asarray(image.data, np.uint8)
    try:
        rows = data.reshape(image.height, image.step)[:, : image.width * depth]
        pixels = rows.reshape(image.height, image.width, depth)
        pixels = pixels[..., ::-1] if encoding in ("uyvy", "yuv422") else pixels
        if pixels.size:
            return from_pixels(pixels[..., 0] if depth == 1 else pixels, pixel_format).reformat(
                format="rgb24"
            )
    except (ValueError, AssertionError, av.FFmpegError):
        pass
    raise BadPicture(f"{data.size:,} bytes, which is not {image.width} by {image.height} pixels")
