"""Reading a log from a ROS 2 bag in MCAP. Every field of every topic counts as a column."""

import io
import struct
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np

from robot_flywheel.episodes.episode import Floats
from robot_flywheel.episodes.integrity import Finding, NotReady
from robot_flywheel.episodes.logs.cells import from_clock
from robot_flywheel.episodes.logs.layout import Layout, Log, check_values, lay_out
from robot_flywheel.episodes.mapping import TableMapping
from robot_flywheel.episodes.sheets import column_key
from robot_flywheel.errors import InputError, choices

STALE_PERIODS = 5
"""A sensor that is silent for this many of its own periods has no value."""

_MAGIC = b"\x89MCAP0\r\n"
_CAMERAS = ("Image", "CompressedImage", "CompressedVideo")

Series = dict[str, tuple[list[int], list[Any]]]
"""For each column, the nanoseconds at which it was logged, and its values."""


def read_bag(stream: BinaryIO, mapping: TableMapping, where: str) -> Log:
    try:
        from mcap.exceptions import McapError
        from mcap.reader import make_reader
        from mcap_ros2.decoder import DecoderFactory
        from zstandard import ZstdError
    except ImportError:
        raise InputError(
            f"{where} is an MCAP bag. To read it, install robot-flywheel[mcap]."
        ) from None
    stream.seek(max(stream.seek(0, io.SEEK_END) - len(_MAGIC), 0))
    if stream.read() != _MAGIC:
        raise NotReady(f"{where} has no MCAP footer. Let it finish, or run `mcap recover` on it.")
    stream.seek(0)
    try:
        reader = make_reader(stream, validate_crcs=True, decoder_factories=[DecoderFactory()])
        summary = reader.get_summary()
        if summary is None or summary.statistics is None:
            raise InputError(f"{where} has no index. Run `mcap recover` on it.")
        types = {
            one.topic: summary.schemas[one.schema_id].name if one.schema_id else ""
            for one in summary.channels.values()
        }
        cameras = sorted(t for t, kind in types.items() if kind.rpartition("/")[2] in _CAMERAS)
        topics = _topics(mapping, sorted(types.keys() - cameras), where)
        assert mapping.fps
        span = (summary.statistics.message_end_time - summary.statistics.message_start_time) / 1e9
        check_values(int(span * mapping.fps), len(topics), where)
        series: Series = defaultdict(lambda: ([], []))
        for _, channel, message, decoded in reader.iter_decoded_messages(topics):
            # A message with no fields, such as std_msgs/Empty, is a flag that is true.
            for column, value in list(_leaves(decoded, channel.topic)) or [(channel.topic, 1)]:
                series[column][0].append(message.log_time)
                series[column][1].append(value)
    except (McapError, ZstdError, struct.error, KeyError, RuntimeError, ValueError) as error:
        raise InputError(f"{where} is damaged, or is not ROS 2: {error}. Copy it again.") from None

    series = {column_key(column): values for column, values in series.items()}
    log = _resample(series, lay_out(mapping, list(series), where), mapping.fps, where)
    for camera in cameras:
        said = f"{camera} holds camera frames, which are left out. They stay in {where}."
        log.findings.append(Finding(None, camera, "unread_feature", said, False))
    return log


def _topics(mapping: TableMapping, topics: list[str], where: str) -> list[str]:
    """Those that the mapping names. No other is decoded."""
    if not (mapping.observations and mapping.fps):
        raise InputError(
            f"{where} needs its rate and channels declared, as in --fps 10 --observation "
            f"/joint_states.position --action /commands.data. {choices('', topics)}"
        )
    named = [pattern for patterns in mapping.observations.values() for pattern in patterns]
    named += [*mapping.action, mapping.episode or "", mapping.marker or ""]
    named += [mapping.takeover or "", mapping.success or "", mapping.confidence or ""]
    by_key = {column_key(topic): topic for topic in topics}
    wanted = {pattern.partition(" as ")[0].partition(".")[0] for pattern in named if pattern}
    for topic in sorted(wanted):
        if column_key(topic) not in by_key:
            raise InputError(f"{where} has no numeric topic {topic!r}. {choices(topic, topics)}")
    return sorted(by_key[column_key(topic)] for topic in wanted)


def _leaves(value: Any, path: str, names: list[str] | None = None) -> Iterator[tuple[str, Any]]:
    """Arrays beside a list of joints' names go by those, whose order may differ by message."""
    if isinstance(value, int | float | str):
        yield path, value
    elif isinstance(value, list | tuple | bytes):
        keys = names if names and len(names) == len(value) else range(len(value))
        for key, element in zip(keys, value, strict=True):
            joints = None if isinstance(element, int | float) else names
            yield from _leaves(element, f"{path}.{key}", joints)
    else:
        fields = {field: getattr(value, field) for field in value.__slots__}
        for field in ("name", "joint_names"):
            if isinstance(fields.get(field), list):
                names = fields.pop(field)
        for field, inner in fields.items():
            if field not in ("header", "layout", "structure_needs_at_least_one_member"):
                yield from _leaves(inner, f"{path}.{field}", names)


def _resample(series: Series, layout: Layout, fps: float, where: str) -> Log:
    """Each frame has the latest values at its time, as a policy would have seen them.

    Frames run from when every channel has a value until the last observation.
    """
    sensed = set(layout.elements) - set(layout.channels["action"].values())
    first = max(series[column][0][0] for column in layout.elements)
    last = max(series[column][0][-1] for column in sensed)
    if last <= first:
        raise InputError(f"{where}: its observations end before all of its channels have begun.")
    frames = int((last - first) / 1e9 * fps + 1e-6) + 1
    check_values(frames, len(layout.numeric), where)
    ticks = np.arange(frames) / fps

    def sampled(column: str) -> tuple[Floats, np.ndarray, np.ndarray]:
        times = (np.array(series[column][0]) - first) / 1e9
        latest = np.searchsorted(times, ticks + 1e-6, side="right") - 1
        return times, np.array(series[column][1]), latest

    numbers = {}
    for column in layout.numeric:
        times, values, latest = sampled(column)
        if values.dtype.kind == "U":
            raise InputError(f"{where}: {column} holds text. Map a field of numbers.")
        held = np.where(latest < 0, np.nan, values[latest])
        if column in sensed and values.dtype != bool and len(times) > 1:
            patience = max(STALE_PERIODS * float(np.median(np.diff(times))), 1 / fps)
            held[ticks - times[latest] > patience] = np.nan
        if column == layout.signals.get("marker"):
            on = values > 0
            # A topic that is only ever true marks a start with each message.
            starts = times[on if on.all() else on & ~np.append(False, on[:-1])]
            held = _pulses(ticks, starts)
        elif column == layout.signals.get("success"):
            # Held, it would run on into the next attempt.
            held = _pulses(ticks, times[values > 0] - 1 / fps + 2e-6)
        numbers[column] = held
    texts = {}
    for column in layout.facts.values():
        _, values, latest = sampled(column)
        texts[column] = np.where(latest < 0, "", values.astype(str)[latest])
    return Log(layout, ticks, from_clock(np.array([first]), "ns")[1], numbers, texts, [])


def _pulses(ticks: Floats, times: Floats) -> Floats:
    """1 in the first frame at or after each time, so that none falls between frames."""
    return np.isin(np.arange(len(ticks)), np.searchsorted(ticks, times - 1e-6)).astype(float)
