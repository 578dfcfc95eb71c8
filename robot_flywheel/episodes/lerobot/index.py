"""The episodes that a dataset declares, and the files that hold each."""

import io
import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from posixpath import join
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel, NonNegativeInt

from robot_flywheel.episodes.episode import VideoRef
from robot_flywheel.episodes.integrity import NotReady
from robot_flywheel.episodes.lerobot.info import INFO, Info, fill_path
from robot_flywheel.errors import InputError
from robot_flywheel.schema import parse_json
from robot_flywheel.store.base import Store


@dataclass(frozen=True)
class Declared:
    index: int
    length: int | None
    data: str
    """The key of its data file."""
    videos: dict[str, VideoRef]


def read_index(store: Store, root: str, info: Info, keys: Collection[str]) -> list[Declared]:
    """`keys` are those of the files under `root`."""
    cameras = [name for name, feature in info.features.items() if feature.dtype == "video"]
    read = _from_tables if info.codebase_version == "v3.0" else _from_lines
    declared: dict[int, Declared] = {}
    for episode in read(store, root, info, keys, cameras if info.video_path else []):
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


class _Line(BaseModel):
    episode_index: NonNegativeInt
    length: NonNegativeInt | None = None


def _from_lines(
    store: Store, root: str, info: Info, keys: Collection[str], cameras: list[str]
) -> Iterator[Declared]:
    """Version 2: a line, a data file and a video for each episode."""
    key, where = join(root, "meta/episodes.jsonl"), store.locate(join(root, INFO))
    if key not in keys:
        return
    listing = store.locate(key)
    for number, text in enumerate(store.get(key).splitlines(keepends=True), 1):
        if not text.strip():
            continue
        if not text.endswith(b"\n") and not text.rstrip().endswith(b"}"):
            raise not_ready(store, root, f"meta/episodes.jsonl stops within line {number}")
        line = parse_json(_Line, text, f"{listing}, line {number}")
        index = line.episode_index
        place = {"episode_index": index, "episode_chunk": index // info.chunks_size}
        videos = {
            camera: VideoRef(
                join(root, fill_path(info.video_path or "", where, video_key=camera, **place)), 0
            )
            for camera in cameras
        }
        data = join(root, fill_path(info.data_path, where, **place))
        yield Declared(index, line.length, data, videos)


def _from_tables(
    store: Store, root: str, info: Info, keys: Collection[str], cameras: list[str]
) -> Iterator[Declared]:
    """Version 3: a row for each episode, which shares its files with others."""
    where = store.locate(join(root, INFO))

    def file_of(row: dict[str, Any], prefix: str, template: str, **more: str) -> str:
        place = {name: int(row[f"{prefix}/{name}"]) for name in ("chunk_index", "file_index")}
        return join(root, fill_path(template, where, **place, **more))

    def video_of(row: dict[str, Any], camera: str) -> VideoRef:
        key = file_of(row, f"videos/{camera}", info.video_path or "", video_key=camera)
        return VideoRef(key, math.floor(row[f"videos/{camera}/from_timestamp"] * info.fps + 0.5))

    folder = join(root, "meta/episodes/")
    for key in sorted(keys):
        name = key.rpartition("/")[2]
        if not (key.startswith(folder) and name.endswith(".parquet")) or name.startswith("."):
            continue
        require_whole(store, root, key, keys)
        try:
            file = pq.ParquetFile(pa.BufferReader(store.get(key)))
            wanted = [name for name in file.schema_arrow.names if not name.startswith("stats/")]
            for row in file.read(wanted).to_pylist():
                filmed = [c for c in cameras if row.get(f"videos/{c}/file_index") is not None]
                yield Declared(
                    int(row["episode_index"]),
                    int(row["length"]),
                    file_of(row, "data", info.data_path),
                    {camera: video_of(row, camera) for camera in filmed},
                )
        except (pa.ArrowException, OSError, KeyError, TypeError, ValueError) as error:
            cause = f"it has no column {error}" if isinstance(error, KeyError) else error
            raise InputError(
                f"{store.locate(key)} is not a table of episodes: {cause}. Copy it again."
            ) from None
