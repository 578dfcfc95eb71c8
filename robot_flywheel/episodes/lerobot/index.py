"""The episodes that a dataset declares, and the files that hold each."""

import io
import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from posixpath import join
from typing import Any, NamedTuple, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel, ConfigDict, NonNegativeInt

from robot_flywheel.episodes.integrity import NotReady
from robot_flywheel.episodes.lerobot.info import INFO, Info
from robot_flywheel.episodes.lerobot.paths import files_like, fill_path
from robot_flywheel.errors import InputError
from robot_flywheel.schema import parse_json
from robot_flywheel.store.base import Store

_Model = TypeVar("_Model", bound=BaseModel)

_LINES, _TABLES = "meta/episodes.jsonl", "meta/episodes/"
_OUTCOME_KEYS = ("episode_success", "success", "is_success")
_OUTCOMES = {
    **dict.fromkeys(("success", "succeeded", "true", "yes", "1", "1.0"), True),
    **dict.fromkeys(("failure", "failed", "fail", "false", "no", "0", "0.0"), False),
}


class Window(NamedTuple):
    """Where an episode is said to lie in a video, in seconds. None is the file's start or end."""

    key: str
    start: float | None
    stop: float | None


@dataclass(frozen=True)
class Declared:
    index: int
    length: int | None
    data: str
    """The key of its data file."""
    videos: dict[str, Window]
    tasks: tuple[str, ...]
    outcome: str | None
    """As its `episode_success` spells it."""

    @property
    def success(self) -> bool | None:
        return _OUTCOMES.get((self.outcome or "").strip().casefold())


def read_index(store: Store, root: str, info: Info, keys: Collection[str]) -> list[Declared]:
    """`keys` are those of the files under `root`. Converters write either list of episodes."""
    listings = [_from_tables(store, root, info, keys), _from_lines(store, root, info, keys)]
    usual, other = listings if info.codebase_version == "v3.0" else listings[::-1]
    declared: dict[int, Declared] = {}
    for episode in _rechunked(list(usual) or list(other), root, info, keys):
        if declared.setdefault(episode.index, episode) != episode:
            raise InputError(
                f"{store.locate(join(root, 'meta'))} declares episode {episode.index} twice, "
                "differently. Remove the wrong entry."
            )
    if not declared:
        raise not_ready(store, root, "it declares no episodes under meta/")
    return sorted(declared.values(), key=lambda episode: episode.index)


def require_whole(store: Store, root: str, key: str, keys: Collection[str]) -> None:
    """A Parquet file gets its footer last, so one that has it has been written to the end."""
    name = key.removeprefix(root).lstrip("/")
    if key not in keys:
        raise not_ready(store, root, f"{name} is absent")
    with store.open(key) as stream:
        stream.seek(max(stream.seek(0, io.SEEK_END) - 4, 0))
        if stream.read() != b"PAR1":
            raise not_ready(store, root, f"{name} has no Parquet footer")


def not_ready(store: Store, root: str, cause: str) -> NotReady:
    return NotReady(
        f"{store.locate(root)} is incomplete: {cause}. Let the recording or the copy finish, "
        "or copy it again."
    )


def json_lines(
    store: Store, root: str, name: str, keys: Collection[str], model: type[_Model]
) -> Iterator[_Model]:
    """None if the file is absent."""
    if (key := join(root, name)) not in keys:
        return
    where = store.locate(key)
    for number, text in enumerate(store.get(key).splitlines(keepends=True), 1):
        if not text.strip():
            continue
        if not text.endswith(b"\n") and not text.rstrip().endswith(b"}"):
            raise not_ready(store, root, f"{name} stops within line {number}")
        yield parse_json(model, text, f"{where}, line {number}")


class _Line(BaseModel):
    model_config = ConfigDict(extra="allow")

    episode_index: NonNegativeInt
    length: NonNegativeInt | None = None


def _from_lines(store: Store, root: str, info: Info, keys: Collection[str]) -> Iterator[Declared]:
    """Version 2: a line, a data file and a video for each episode."""
    where = store.locate(join(root, INFO))
    for line in json_lines(store, root, _LINES, keys, _Line):
        try:
            yield _declared(line.model_dump(), root, info, where)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"{store.locate(join(root, _LINES))} has a bad value for episode "
                f"{line.episode_index}: {error}. Correct it."
            ) from None


def _from_tables(store: Store, root: str, info: Info, keys: Collection[str]) -> Iterator[Declared]:
    """Version 3: a row for each episode, which shares its files with others."""
    where, folder = store.locate(join(root, INFO)), join(root, _TABLES)
    for key in sorted(keys):
        name = key.rpartition("/")[2]
        if not (key.startswith(folder) and name.endswith(".parquet")) or name.startswith("."):
            continue
        require_whole(store, root, key, keys)
        try:
            file = pq.ParquetFile(pa.BufferReader(store.get(key)), pre_buffer=False)
            wanted = [name for name in file.schema_arrow.names if not name.startswith("stats/")]
            for row in file.read(wanted, use_threads=False).to_pylist():
                yield _declared(row | {"length": int(row["length"])}, root, info, where)
        except (pa.ArrowException, OSError, KeyError, TypeError, ValueError) as error:
            cause = f"it has no column {error}" if isinstance(error, KeyError) else error
            raise InputError(
                f"{store.locate(key)} is not a table of episodes: {cause}. Copy it again."
            ) from None


def _declared(row: dict[str, Any], root: str, info: Info, where: str) -> Declared:
    index = int(row["episode_index"])
    own_file = {"chunk_index": index // info.chunks_size, "file_index": index}

    def file_of(prefix: str, template: str, **more: str) -> str:
        place = {name: int(row.get(f"{prefix}/{name}", own)) for name, own in own_file.items()}
        return join(root, fill_path(template, where, episode_index=index, **place, **more))

    def seconds(name: str) -> float | None:
        value = row.get(name)
        return float(value) if value is not None and math.isfinite(value) else None

    def window(camera: str, template: str) -> Window:
        prefix = f"videos/{camera}"
        key = file_of(prefix, template, video_key=camera)
        is_guess = f"{prefix}/file_index" not in row and "{episode_i" not in template
        if is_guess and info.codebase_version == "v3.0":
            return Window("", 0, None)  # in no file, until the videos are found to add up
        return Window(key, seconds(f"{prefix}/from_timestamp"), seconds(f"{prefix}/to_timestamp"))

    videos = {
        camera: window(camera, info.video_path)
        for camera in info.cameras
        if info.video_path and row.get(f"videos/{camera}/file_index", index) is not None
    }
    listed = row.get("tasks") or row.get("task")
    tasks = [
        one for one in (listed if isinstance(listed, list) else [listed]) if isinstance(one, str)
    ]
    outcome = next((str(row[key]) for key in _OUTCOME_KEYS if row.get(key) is not None), None)
    data = file_of("data", info.data_path)
    return Declared(index, row["length"], data, videos, tuple(tasks), outcome)


def _rechunked(
    declared: list[Declared], root: str, info: Info, keys: Collection[str]
) -> Iterator[Declared]:
    """A file that is named after its episode is found in whichever chunk it was put."""
    named = {
        (fields.get("video_key"), int(fields["episode_index"])): key
        for template in filter(None, (info.video_path, info.data_path))
        for key, fields in files_like(template, root, keys).items()
        if "episode_index" in fields and ("video_key" in fields) == (template != info.data_path)
    }

    def found(key: str, camera: str | None, index: int) -> str:
        return key if key in keys else named.get((camera, index), key)

    for one in declared:
        videos = {
            camera: window._replace(key=found(window.key, camera, one.index))
            for camera, window in one.videos.items()
        }
        yield replace(one, data=found(one.data, None, one.index), videos=videos)
