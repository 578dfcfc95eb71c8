"""The serialised messages in one file of a bag: MCAP or SQLite, compressed or not."""

import io
import shutil
import struct
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO, NamedTuple

import apsw
from mcap.exceptions import McapError
from mcap.reader import make_reader
from rosbags.rosbag2 import Reader, ReaderError
from zstandard import ZstdDecompressor, ZstdError

from robot_flywheel.episodes.integrity import NotReady
from robot_flywheel.episodes.logs.bag_folder import uncompressed
from robot_flywheel.episodes.logs.messages import MessageType
from robot_flywheel.errors import InputError
from robot_flywheel.store.base import Missing, Store
from robot_flywheel.store.local import LocalStore

_MCAP = b"\x89MCAP0\r\n"
_SQLITE = b"SQLite format 3\0"
_ZSTD = b"\x28\xb5\x2f\xfd"
_DAMAGE = (McapError, ReaderError, apsw.Error, ZstdError, struct.error)


class Message(NamedTuple):
    topic: str
    type: MessageType
    logged_ns: int
    data: bytes


class Part(NamedTuple):
    topics: dict[str, MessageType]
    """With those that have no message."""
    seconds: float
    messages: Callable[[Collection[str], int | None], Iterator[Message]]
    """Those of some topics, in order, from a log time on."""


@contextmanager
def open_part(store: Store, key: str) -> Iterator[Part]:
    where, plain = store.locate(key), uncompressed(key)
    with ExitStack() as stack:
        stream = stack.enter_context(store.open(key))
        copy = Path(stack.enter_context(TemporaryDirectory()), "part.db3")
        try:
            if plain != key:
                with copy.open("wb") as file:
                    ZstdDecompressor().copy_stream(stream, file)
                stream = stack.enter_context(copy.open("rb"))
            if plain.lower().endswith(".mcap"):
                yield _mcap(stream, where)
                return
            _require_whole_database(stream, store, key)
            if plain == key and isinstance(store, LocalStore):
                copy.symlink_to(where)  # SQLite would read `?`, `#` and `%` in a path as in a URL
            elif plain == key:
                with copy.open("wb") as file:
                    shutil.copyfileobj(stream, file)
            yield _sqlite(stack.enter_context(Reader(copy)))
        except (*_DAMAGE, KeyError, RuntimeError, ValueError) as error:
            raise InputError(
                f"{where} is damaged, or is not ROS 2: {str(error)[:200]}. Copy it again."
            ) from None


def _mcap(stream: BinaryIO, where: str) -> Part:
    """By MCAP's own library, which also opens files that mix ROS topics with JSON or Protobuf."""
    stream.seek(max(stream.seek(0, io.SEEK_END) - len(_MCAP), 0))
    if stream.read() != _MCAP:
        raise NotReady(f"{where} has no MCAP footer. Let it finish, or run `mcap recover` on it.")
    stream.seek(0)
    reader = make_reader(stream, validate_crcs=True)
    summary = reader.get_summary()
    if summary is None or summary.statistics is None:
        raise InputError(f"{where} has no index. Run `mcap recover` on it.")
    types = {
        number: MessageType(one.name, one.encoding, one.data)
        for number, one in summary.schemas.items()
    }
    types[0] = MessageType("")

    def messages(topics: Collection[str], start_ns: int | None) -> Iterator[Message]:
        for _, channel, message in (
            reader.iter_messages(topics, starting_at=start_ns) if topics else ()
        ):
            kind = types[channel.schema_id]
            yield Message(channel.topic, kind, message.log_time, _inflated(message.data))

    span = summary.statistics.message_end_time - summary.statistics.message_start_time
    topics = {one.topic: types[one.schema_id] for one in summary.channels.values()}
    return Part(topics, span / 1e9, messages)


def _sqlite(reader: Reader) -> Part:
    encodings = {"MSG": "ros2msg", "IDL": "ros2idl", "NONE": ""}
    types = {
        one.id: MessageType(
            one.msgtype, encodings[one.msgdef.format.name], one.msgdef.data.encode()
        )
        for one in reader.connections
    }

    def messages(topics: Collection[str], start_ns: int | None) -> Iterator[Message]:
        wanted = [one for one in reader.connections if one.topic in topics]
        for one, logged_ns, data in reader.messages(wanted, start_ns) if wanted else ():
            yield Message(one.topic, types[one.id], logged_ns, _inflated(data))

    topics = {one.topic: types[one.id] for one in reader.connections}
    return Part(topics, reader.duration / 1e9, messages)


def _require_whole_database(stream: BinaryIO, store: Store, key: str) -> None:
    """Its header gives its size. A journal beside it holds messages that it does not yet."""
    where, header = store.locate(key), stream.read(32).ljust(32, b"\0")
    page, pages = struct.unpack(">16xH10xI", header)
    size = stream.seek(0, io.SEEK_END)
    stream.seek(0)
    if size < 512 or (header.startswith(_SQLITE) and size < (page if page > 1 else 2**16) * pages):
        raise NotReady(f"{where} is cut short. Let it finish, or copy it again.")
    try:
        with store.open(f"{key}-wal") as journal:
            unsaved = bool(journal.read(1))
    except Missing:
        unsaved = False
    if unsaved:
        raise NotReady(
            f"{where} has messages that are still in its -wal file. Let the recorder finish or, "
            "if it crashed, run `sqlite3 FILE 'PRAGMA wal_checkpoint(TRUNCATE)'`."
        )


def _inflated(data: bytes) -> bytes:
    """The recorder may compress each message. One in CDR starts with a zero."""
    return ZstdDecompressor().decompressobj().decompress(data) if data[:4] == _ZSTD else data
