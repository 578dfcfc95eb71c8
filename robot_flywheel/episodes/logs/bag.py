"""Reading a log from a ROS 2 bag. Every field of every topic counts as a column."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from importlib.util import find_spec
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from robot_flywheel.episodes.channels import Channels
from robot_flywheel.episodes.integrity import Finding
from robot_flywheel.episodes.logs.bag_folder import Bag, describe, is_part, parts_in
from robot_flywheel.episodes.logs.clocks import Times, on_one_clock
from robot_flywheel.episodes.logs.layout import Layout, Log, check_values, is_under, lay_out
from robot_flywheel.episodes.logs.log_camera import LogCamera
from robot_flywheel.episodes.logs.resampling import Series, last_to_begin, resample
from robot_flywheel.episodes.mapping import TableMapping
from robot_flywheel.errors import InputError, choices
from robot_flywheel.sheets.sheet import column_key
from robot_flywheel.store.base import Missing, Store

if TYPE_CHECKING:
    from robot_flywheel.episodes.logs.bag_cameras import CameraTopics
    from robot_flywheel.episodes.logs.messages import MessageType

_CAMERAS = ("Image", "CompressedImage", "CompressedVideo")


class OtherBags:
    """What the recordings that a bag is read with say about it.

    A topic that nothing ever published is absent from a bag. That another bag has it shows that
    its name is not misspelt. And a driver may list its joints in another order each time it starts.
    """

    def __init__(self, channels: Channels | None = None) -> None:
        self.channels = channels
        """The project's, or else the first bag's."""
        self._unopened: list[tuple[Store, str]] = []
        self._topics: dict[str, MessageType] = {}

    def add(self, store: Store, roots: Iterable[str]) -> "OtherBags":
        self._unopened += [(store, root) for root in roots]
        return self

    def type_of(self, topic: str) -> "MessageType | None":
        """`topic` is spelled as `column_key` spells it."""
        while topic not in self._topics and self._unopened:
            store, root = self._unopened.pop()
            if is_part(root) or parts_in(root, (entry.key for entry in store.list(root))):
                with suppress(InputError, Missing):  # it is reported when it is read
                    found = _declared(store, describe(store, root))
                    self._topics |= {column_key(name): kind for name, kind in found.items()}
        return self._topics.get(topic)


def read_bag(store: Store, root: str, mapping: TableMapping, others: OtherBags) -> tuple[Log, str]:
    """The log, and the bag's name."""
    where = store.locate(root)
    if not (find_spec("mcap") and find_spec("rosbags")):
        raise InputError(f"{where} is a ROS 2 bag. To read it, install robot-flywheel[mcap].")
    bag = describe(store, root)
    if not (mapping.observations and (fps := mapping.fps)):
        raise InputError(
            f"{where} needs its rate and channels declared, as in --fps 10 --observation "
            "/joint_states.position --action /commands.data. "
            + choices("", _numeric(_declared(store, bag)))
        )
    from robot_flywheel.episodes.logs.bag_cameras import CameraTopics, usual_keys

    # A compressed file is unpacked to be opened, so the metadata's list serves where there is one.
    kinds = bag.topics or {topic: one.name for topic, one in _declared(store, bag).items()}
    filming = sorted(topic for topic, kind in kinds.items() if _is_camera(kind))
    keys, mapping = mapping.for_cameras(usual_keys(filming), _means)
    decoded, cameras = _Columns(mapping, where), CameraTopics(where)
    decoded.read(store, bag, keys, cameras)
    decoded.add_silent(others)
    layout = _in_order(lay_out(mapping, list(decoded.rows), where), others.channels)

    used = {column: decoded.rows[column] for column in (*layout.numeric, *layout.facts.values())}
    stamps = {
        column: Times(np.array(logged, np.int64), np.array(stamped, np.int64))
        for column, (logged, stamped, _) in used.items()
    }
    seen = cameras.sightings()
    clock = on_one_clock(stamps | {topic: own for topic, (own, _) in seen.items()}, layout.sensed)
    series = {}
    for column in used:
        order = np.argsort(times := clock.times[column], kind="stable")
        series[column] = Series(times[order], np.array(used[column][2])[order], "." in column)
    log = resample(series, layout, fps, where)

    log.findings.extend([*bag.findings, *decoded.findings])
    for columns, said in (
        (clock.shifted, "are from another clock. They are shifted to when its messages arrived"),
        (clock.unused, "stand still, start again or drift. Its log times are used"),
    ):
        for topic in sorted({_topic(column) for column in columns}):
            message = f"{where}: the header stamps of {topic} {said}."
            log.findings.append(Finding(None, topic, "other_clock", message, False))
    unlisted = decoded.types.keys() - {*_numeric(decoded.types), *filming}
    for topic in sorted(unlisted):
        message = f"{topic} in {where} is not read: its metadata lacks it. Run `ros2 bag reindex`."
        log.findings.append(Finding(None, topic, "unread_feature", message, False))
    for topic in sorted(keys.keys() - seen.keys()):
        message = f"{topic} in {where} is a camera that is not read. {cameras.why_unread(topic)}."
        log.findings.append(Finding(None, topic, "unread_feature", message, False))
    zero = series[last_to_begin(series, layout)].ns[0]
    filmed = {
        keys[topic]: LogCamera(
            topic, (clock.times[topic] - zero) / 1e9, own.logged, parts, bag.parts
        )
        for topic, (own, parts) in sorted(seen.items())
    }
    return log._replace(cameras=filmed), bag.name


class _Columns:
    """Those of the topics that the mapping names. No other topic is decoded."""

    def __init__(self, mapping: TableMapping, where: str) -> None:
        self._mapping, self._where = mapping, where
        channels = chain(*mapping.observations.values(), mapping.action)
        self._needed = {_topic(pattern) for pattern in channels}
        signals = (mapping.takeover, mapping.success, mapping.confidence)
        self._events = [one for one in (mapping.episode, mapping.marker, *signals) if one]
        self._wanted = self._needed | {_topic(pattern) for pattern in self._events}
        self.types: dict[str, MessageType] = {}
        self.rows: dict[str, tuple[list[int], list[int], list[Any]]] = {}
        """Each column's log times, stamps and values."""
        self.findings: list[Finding] = []

    def read(
        self, store: Store, bag: Bag, filming: Collection[str], cameras: "CameraTopics"
    ) -> None:
        """The messages of the topics `filming` go to `cameras`, so that the bag is read once."""
        from robot_flywheel.episodes.logs.bag_storage import open_part
        from robot_flywheel.episodes.logs.messages import Decoder, MessageType

        self.types = {topic: MessageType(name) for topic, name in bag.topics.items()}
        rows: dict[str, tuple[list[int], list[int], list[Any]]] = defaultdict(lambda: ([], [], []))
        decoders: dict[str, Decoder] = {}
        frames = 0.0
        for number, key in enumerate(bag.parts):
            with open_part(store, key) as part:
                self.types |= part.topics
                topics = [t for t in _numeric(part.topics) if column_key(t) in self._wanted]
                frames += part.seconds * (self._mapping.fps or 0)
                check_values(int(frames), len(topics), self._where)
                decoders = {topic: Decoder(topic, self._where) for topic in topics} | decoders
                for one in part.messages([*topics, *filming], None):
                    topic, kind, logged_ns, data = one
                    if topic in filming:
                        cameras.add(one, number)
                        continue
                    for column, value, stamp_ns in decoders[topic].leaves(kind, data):
                        logged, stamps, values = rows[column]
                        logged.append(logged_ns)
                        stamps.append(stamp_ns)
                        values.append(value)
        for topic, decoder in decoders.items():
            nameless = decoder.nameless()
            if lost := [c for c in rows if any(is_under(c, one) for one in nameless)]:
                message = (
                    f"{self._where}: {max(len(rows.pop(column)[0]) for column in lost):,} messages "
                    f"on {topic} do not name a joint for each value. Those values are left out."
                )
                self.findings.append(Finding(None, topic, "unread_feature", message, False))
        self.rows = {column_key(column): row for column, row in rows.items()}

    def add_silent(self, others: OtherBags) -> None:
        """A topic of events that has no message gets its columns from its type, empty."""
        from robot_flywheel.episodes.logs.messages import Decoder

        names = _numeric(self.types)
        types = {column_key(topic): self.types[topic] for topic in names}
        for topic in sorted(self._wanted - {_topic(column) for column in self.rows}):
            kind = types.get(topic) or (None if topic in self._needed else others.type_of(topic))
            if kind is None:
                raise InputError(
                    f"{self._where} has no numeric topic {topic!r}. {choices(topic, names)}"
                    + ("" if topic in self._needed else _NEVER_PUBLISHED)
                )
            if topic in self._needed:
                raise InputError(
                    f"{self._where} has no values on {topic}, which a channel needs. Check that "
                    "it was being published."
                )
            asked = [column_key(pattern) for pattern in self._events if _topic(pattern) == topic]
            for field, is_array in Decoder(topic, self._where).fields(kind).items():
                for column in _elements(column_key(field), asked) if is_array else [field]:
                    self.rows[column_key(column)] = ([], [], [])


_NEVER_PUBLISHED = (
    " If the name is right and nothing was ever published, read this bag with one that has it."
)


def _elements(array: str, asked: list[str]) -> Iterator[str]:
    """A type does not say how long an array is, so any element that is asked for may exist."""
    yield from [column for column in asked if column.startswith(f"{array}.")] or [f"{array}.0"]


def _declared(store: Store, bag: Bag) -> dict[str, "MessageType"]:
    from robot_flywheel.episodes.logs.bag_storage import open_part
    from robot_flywheel.episodes.logs.messages import MessageType

    types = {topic: MessageType(name) for topic, name in bag.topics.items()}
    for key in bag.parts:
        with open_part(store, key) as part:
            types |= part.topics
    return types


def _in_order(layout: Layout, like: Channels | None) -> Layout:
    """With each channel's elements in the order that `like` has them, if they are the same."""
    known = like.observations | {"action": like.action} if like else {}
    channels = dict(layout.channels)
    for key in channels.keys() & known.keys():
        if set(known[key].names) == channels[key].keys():
            channels[key] = {name: channels[key][name] for name in known[key].names}
    return replace(layout, channels=channels)


def _numeric(types: dict[str, "MessageType"]) -> Collection[str]:
    return sorted(t for t, kind in types.items() if not _is_camera(kind.name))


def _is_camera(kind: str) -> bool:
    return kind.rpartition("/")[2] in _CAMERAS


def _means(pattern: str, topic: str) -> bool:
    return fnmatchcase(column_key(topic), column_key(pattern))


def _topic(pattern: str) -> str:
    return column_key(pattern.partition(" as ")[0].partition(".")[0])
