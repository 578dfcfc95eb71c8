"""A dataset's data files: their columns as arrays, and which file holds which episode's rows."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from robot_flywheel.episodes.episode import Ints
from robot_flywheel.episodes.lerobot.index import Declared
from robot_flywheel.episodes.parquet import from_column
from robot_flywheel.store.base import Store

Frames: TypeAlias = dict[str, NDArray[Any]]
"""Columns by name: (T,) float64 for a signal, and (T, n) float32 for a channel."""

UNREADABLE = (pa.ArrowException, OSError, ValueError)
_ORDER = ("episode_index", "frame_index")


def numbers(table: pa.Table, name: str, width: int, dtype: type[np.floating]) -> NDArray[Any]:
    """(T, width)."""
    if name not in table.column_names:
        raise ValueError(f"it has no column {name}")
    try:
        values = from_column(table[name]).astype(dtype, copy=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} is not a table of numbers ({error})") from None
    if values.shape[1] != width:
        raise ValueError(f"{name} has {values.shape[1]} values a frame, where {width} are declared")
    return values


def rows_by_episode(frames: Frames, declared: Sequence[Declared]) -> dict[int, Ints]:
    """Each episode's rows in one file, in the order of its frames."""
    if not frames:
        return {}
    count = len(next(iter(frames.values())))
    owner = frames.get("episode_index")
    # A dataset merged by renaming its files keeps the old numbers inside them.
    if len(declared) == 1 and (owner is None or (owner == owner[0]).all()):
        owner = np.full(count, declared[0].index)
    if owner is None or not np.isfinite(owner).all():
        raise ValueError("it holds several episodes, and not every row has an episode_index")
    order = np.lexsort((frames.get("frame_index", np.arange(count)), owner))
    indices, starts = np.unique(owner[order].astype(int), return_index=True)
    return dict(zip(indices.tolist(), np.split(order, starts[1:]), strict=True))


def by_file(declared: Sequence[Declared]) -> dict[str, list[Declared]]:
    files = defaultdict(list)
    for episode in declared:
        files[episode.data].append(episode)
    return dict(files)


def scan(
    store: Store, declared: Sequence[Declared], names: Collection[str]
) -> Iterator[tuple[Declared, Frames]]:
    """A few columns of each readable episode, as (T, n), without reading the rest."""
    for key, episodes in by_file(declared).items():
        try:
            frames = _columns(store, key, {*names, *_ORDER})
            order = {name: frames[name][:, 0] for name in _ORDER if name in frames}
            rows = rows_by_episode(frames | order, episodes)
        except UNREADABLE:  # reported when the file is read whole
            continue
        for episode in episodes:
            if (own := rows.get(episode.index)) is not None:
                yield episode, {name: frames[name][own] for name in names if name in frames}


def episodes_in(store: Store, key: str) -> set[int]:
    """By the rows' own `episode_index`. None if the file is unfinished or unreadable."""
    try:
        owners = np.unique(_columns(store, key, ["episode_index"]).get("episode_index", []))
    except UNREADABLE:
        return set()
    return set(owners[np.isfinite(owners)].astype(int).tolist())


def relocated(declared: Sequence[Declared], indices_by_file: dict[str, set[int]]) -> list[Declared]:
    """Each episode with the file that has its rows."""
    files_of = defaultdict(list)
    for key, indices in indices_by_file.items():
        for index in indices:
            files_of[index].append(key)
    files, every_one_found = by_file(declared), all(one.index in files_of for one in declared)

    def file_of(episode: Declared) -> str:
        renamed = len(files[episode.data]) == len(indices_by_file.get(episode.data, ())) == 1
        if len(files_of[episode.index]) != 1 or (renamed and not every_one_found):
            return episode.data
        return files_of[episode.index][0]

    return [replace(episode, data=file_of(episode)) for episode in declared]


def read_columns(store: Store, key: str, names: Collection[str]) -> pa.Table:
    """Those that the file has. Its other bytes, which may be pictures, are not read."""
    with store.open(key) as stream:
        file = pq.ParquetFile(stream, pre_buffer=False)
        wanted = [name for name in file.schema_arrow.names if name in names]
        return file.read(wanted, use_threads=False)


def _columns(store: Store, key: str, names: Collection[str]) -> Frames:
    table = read_columns(store, key, names)
    found = table.column_names if table.num_rows else []
    return {name: from_column(table[name]).astype(np.float64) for name in found}
