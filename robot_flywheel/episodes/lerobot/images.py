"""Cameras of LeRobot's type `image`: a column that holds each picture, or its file's path."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from posixpath import dirname, join, normpath
from typing import Any

import av
import pyarrow as pa
import pyarrow.parquet as pq

from robot_flywheel.episodes.lerobot.info import INFO
from robot_flywheel.episodes.stills import BadPicture, decompressed
from robot_flywheel.store.base import Missing, Store

_BATCH_ROWS, _BUFFER_BYTES = 16, 2**20
"""So that a row group, which may be the whole file, is never in memory at once."""


def pictures_at(
    store: Store, key: str, name: str, places: Sequence[int]
) -> Iterator[av.VideoFrame]:
    """`places` are rows of the data file `key`."""
    root = None
    with store.open(key) as stream:
        try:
            file = pq.ParquetFile(stream, buffer_size=_BUFFER_BYTES, pre_buffer=False)
            if name not in file.schema_arrow.names:
                raise BadPicture("absent")
            for cell in _cells(file, name, places):
                data = (cell.get("bytes") or cell.get("path")) if isinstance(cell, dict) else cell
                if isinstance(data, str):
                    root = _root_of(store, key) if root is None else root
                    data = store.get(join(root, _inside(data)))
                if not isinstance(data, bytes):
                    raise BadPicture("absent")
                yield decompressed(data)
        except (pa.ArrowException, OSError) as error:
            raise BadPicture(f"unreadable ({error})") from None


def _cells(file: pq.ParquetFile, name: str, rows: Sequence[int]) -> Iterator[Any]:
    groups = range(file.num_row_groups)
    edges = [0, *accumulate(file.metadata.row_group(one).num_rows for one in groups)]
    start = stop = 0
    group = None
    for row in rows:
        if row >= edges[-1]:
            return
        if (own := bisect_right(edges, row) - 1) != group or row < start:
            batches = file.iter_batches(_BATCH_ROWS, [own], [name], use_threads=False)
            group, start, stop = own, edges[own], edges[own]
        while row >= stop:
            batch = next(batches).column(0)
            start, stop = stop, stop + len(batch)
        yield batch[row - start].as_py()


def _root_of(store: Store, key: str) -> str:
    while key:
        key = dirname(key)
        try:
            store.open(join(key, INFO)).close()
            break
        except Missing:
            continue
    return key


def _inside(path: str) -> str:
    """LeRobot stores the path that the file had on the recording computer, under `images/`."""
    path = normpath(path.replace("\\", "/"))
    if (path.startswith("/") or path[1:2] == ":") and "/images/" in path:
        path = path[path.rindex("/images/") + 1 :]
    if path.startswith("/") or ".." in path.split("/"):
        raise BadPicture(f"outside the dataset, at {path!r}")
    return path
