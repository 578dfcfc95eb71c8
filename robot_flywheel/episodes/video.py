"""An episode's pictures, read from the middle of a file without decoding the rest."""

import io
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from fractions import Fraction
from itertools import chain, islice

import av
import numpy as np
from av.video.reformatter import ColorRange
from numpy.typing import NDArray

from robot_flywheel.episodes.channels import Camera
from robot_flywheel.episodes.episode import Episode, Floats, Ints, Pictures, VideoRef
from robot_flywheel.episodes.hdf5.folder import is_hdf5
from robot_flywheel.episodes.logs.bag_folder import is_part
from robot_flywheel.episodes.stills import BadPicture
from robot_flywheel.errors import InputError
from robot_flywheel.store.base import Missing, Store

CLIP_SIDE = 640
"""A clip is scaled down until its longer side has at most this many pixels."""
AS_RECORDED = 16_384
"""A longest side that scales no video down."""

_SAME_TIME = 1e-5
"""In seconds. A `VideoRef` rounds its times."""
# Named, so that a playlist posing as a video cannot make FFmpeg open other files.
_CONTAINERS = {"format_whitelist": "mov,matroska,avi"}
# One thread gives the same bytes on any machine. Frequent key frames make stepping back quick.
CLIP_ENCODING = {"preset": "veryfast", "crf": "26", "g": "15", "bf": "0", "threads": "1"}


def read_frames(
    store: Store, ref: VideoRef, count: int, size: tuple[int, int] | None = None
) -> Iterator[NDArray[np.uint8]]:
    """The pictures of the first `count` frames, each (height, width, 3) RGB, scaled to `size`."""
    for frame in decode_frames(store, ref, count):
        yield _picture(frame, size)


def first_pictures(
    store: Store, episodes: Sequence[Episode], camera: Camera
) -> tuple[Pictures, Ints]:
    """The first picture of each episode that has a readable one, and those episodes' positions."""
    size, files = (camera.height, camera.width), dict[str, dict[int, VideoRef]]()
    found: dict[int, NDArray[np.uint8]] = {}
    for row, episode in enumerate(episodes):
        if (ref := episode.videos.get(camera.key)) and ref.stills:
            with suppress(InputError):
                (found[row],) = read_frames(store, ref, 1, size)
        elif ref:
            files.setdefault(ref.key, {})[row] = ref
    for key, refs in files.items():
        with suppress(InputError), open_video(store, key) as container:
            for row, ref in refs.items():
                if frame := next(frames_in(container, ref), None):
                    found[row] = _picture(frame, size)
    rows = sorted(found)
    pictures = np.array([found[row] for row in rows], np.uint8).reshape(-1, *size, 3)
    return pictures, np.array(rows, int)


def clip(store: Store, ref: VideoRef, count: int, fps: float, longest: int = CLIP_SIDE) -> bytes:
    """An H.264 mp4 in which the episode's frame t is shown at exactly t / fps seconds."""
    frames = decode_frames(store, ref, count)
    first = next(frames)
    scale = min(1, longest / max(first.width, first.height))
    width, height = (max(2, int(side * scale) // 2 * 2) for side in (first.width, first.height))
    rate = Fraction(fps).limit_denominator(1001)
    buffer = io.BytesIO()
    with av.open(buffer, "w", format="mp4") as container:
        stream = container.add_stream("libx264", rate=rate, options=CLIP_ENCODING)
        stream.width, stream.height, stream.pix_fmt = width, height, "yuv420p"
        for number, frame in enumerate(chain([first], frames)):
            picture = frame.reformat(width, height, "yuv420p", dst_color_range=ColorRange.MPEG)
            picture.pts, picture.time_base, picture.duration = number, 1 / rate, 1
            picture.pict_type = av.video.frame.PictureType.NONE
            container.mux(stream.encode(picture))
        container.mux(stream.encode())
    return buffer.getvalue()


def picture_times(store: Store, key: str) -> tuple[Floats, bool]:
    """When each picture is shown, in seconds, and whether they are evenly spaced.

    None if it is no video, as when a copy stopped before the header, which mp4 puts last.
    """
    with suppress(InputError, OSError), open_video(store, key) as container:
        for stream in container.streams.video[:1]:
            tick, rate = float(stream.time_base or 0), float(stream.average_rate or 0)
            entries = stream.index_entries
            # Where the header lists every picture at an even pace, the rest need not be read.
            stored = [entry.timestamp for entry in entries if not entry.is_discard]
            if 0 < len(stored) == stream.frames and _is_even(np.array(stored) * tick, rate):
                return (np.array(stored) - stored[0] + (stream.start_time or 0)) * tick, True
            packets = (one for one in container.demux(stream) if not one.is_discard)
            times = np.sort([one.pts for one in packets if one.pts is not None]) * tick
            return times, _is_even(times, rate)
    return np.empty(0), False


def _is_even(times: Floats, rate: float) -> bool:
    """Whether a picture's number gives its time, to a quarter of a period."""
    return bool(rate and (np.abs((times - times[:1]) * rate - np.arange(len(times))) < 0.25).all())


def _picture(frame: av.VideoFrame, size: tuple[int, int] | None) -> NDArray[np.uint8]:
    height, width = size or (frame.height, frame.width)
    return np.asarray(frame.to_ndarray(format="rgb24", height=height, width=width), np.uint8)


@contextmanager
def open_video(store: Store, key: str) -> Iterator[av.container.InputContainer]:
    where = store.locate(key)
    try:
        with store.open(key) as file, av.open(file, "r", options=_CONTAINERS) as container:
            yield container
    except Missing:
        raise InputError(f"The video {where} is missing. Copy it into the recording.") from None
    except av.FFmpegError as error:
        raise InputError(
            f"{where} cannot be read as a video: {error.strerror}. Copy it again."
        ) from None


def decode_frames(store: Store, ref: VideoRef, count: int) -> Iterator[av.VideoFrame]:
    """The pictures of the first `count` frames, in the video's own format."""
    found = 0
    with closing(_stills(store, ref, count) if ref.stills else _video(store, ref)) as frames:
        for found, frame in enumerate(frames, start=1):
            yield frame
            if found == count:
                return
    raise InputError(
        f"The video {store.locate(ref.key)} is too short: from frame {ref.first_frame} it has "
        f"{found} frames, and the episode has {count}. Copy it again."
    )


def _video(store: Store, ref: VideoRef) -> Generator[av.VideoFrame]:
    with open_video(store, ref.key) as container:
        yield from frames_in(container, ref)


def _stills(store: Store, ref: VideoRef, count: int) -> Generator[av.VideoFrame]:
    """Each format's library is loaded only when it is needed."""
    assert ref.stills
    if is_hdf5(ref.key):
        from robot_flywheel.episodes.hdf5.pictures import pictures_at
    elif is_part(ref.key):
        from robot_flywheel.episodes.logs.bag_cameras import pictures_at
    else:
        from robot_flywheel.episodes.lerobot.images import pictures_at
    following = range(ref.first_frame, ref.first_frame + count)
    places = following if ref.times is None else [int(one) for one in ref.times[:count]]
    where = store.locate(ref.key)
    try:
        yield from pictures_at(store, ref.key, ref.stills, places) if places else ()
    except Missing as error:
        raise InputError(f"{error} It has the pictures of {ref.stills}. Copy it back.") from None
    except BadPicture as error:
        raise InputError(f"{where} has a picture in {ref.stills} that is {error}.") from None


def frames_in(container: av.container.InputContainer, ref: VideoRef) -> Iterator[av.VideoFrame]:
    """A picture for each of the episode's frames, for as long as the video has them."""
    if not container.streams.video or ref.times == []:
        return
    stream = container.streams.video[0]
    if not (stream.average_rate and stream.time_base):
        yield from islice(container.decode(stream), ref.first_frame, None)
    elif ref.times is None:
        ticks = 1 / (stream.average_rate * stream.time_base)
        start = (stream.start_time or 0) + ref.first_frame * ticks
        yield from _from(container, round(start), float(start - ticks / 2))
    else:
        wanted = [float((time - _SAME_TIME) / stream.time_base) for time in reversed(ref.times)]
        for frame in _from(container, round(ref.times[0] / stream.time_base), wanted[-1]):
            shown = frame.pts or 0  # whoever takes the frame may change it
            while wanted and shown > wanted[-1]:
                wanted.pop()
                yield frame
            if not wanted:
                return


def _from(
    container: av.container.InputContainer, start: int, after: float
) -> Iterator[av.VideoFrame]:
    """The pictures later than `after`, of which the first is at `start`. Both are in ticks."""
    stream = container.streams.video[0]
    container.seek(start, stream=stream)  # lands on the key frame at or before it
    for frame in container.decode(stream):
        if frame.pts is not None and frame.pts > after:
            yield frame


def is_filmed(store: Store, episode: Episode, camera: str) -> bool:
    """Whether the video reaches the episode's last frame. A declared one may be absent."""
    if (ref := episode.videos.get(camera)) is None:
        return False
    try:
        list(read_frames(store, ref.from_frame(len(episode) - 1), 1))
    except InputError:
        return False
    return True
