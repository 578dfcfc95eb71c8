"""Reading a LeRobot dataset of version 2.0, 2.1 or 3.0."""

from collections.abc import Iterator
from posixpath import join
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from robot_flywheel.episodes.channels import Channels
from robot_flywheel.episodes.episode import Episode, Ints
from robot_flywheel.episodes.integrity import Finding, NotReady, usable_confidence
from robot_flywheel.episodes.lerobot.index import Declared, not_ready, read_index, require_whole
from robot_flywheel.episodes.lerobot.info import (
    CONFIDENCE,
    INFO,
    MEASURED_TIME,
    SUCCESS,
    SUCCESS_KNOWN,
    TAKEOVER,
    parse_info,
)
from robot_flywheel.episodes.lerobot.lengths import check_videos
from robot_flywheel.episodes.lerobot.links import refuse_links_out
from robot_flywheel.episodes.mapping import TableMapping
from robot_flywheel.episodes.parquet import decode, from_column
from robot_flywheel.errors import InputError
from robot_flywheel.store.base import Store

MAX_FILE_MEGABYTES = 1000
"""A data file is read whole. LeRobot starts a new one at 100 MB."""

_SCALARS = (
    "episode_index",
    "frame_index",
    "timestamp",
    MEASURED_TIME,
    CONFIDENCE,
    SUCCESS,
    SUCCESS_KNOWN,
)

Frames = dict[str, NDArray[Any]]
"""A data file: each channel as (T, n) float32, and the scalar columns it has as (T,) float64."""


class Dataset:
    """Opening it checks the metadata, and that every data file is there and finished."""

    def __init__(self, store: Store, root: str, mapping: TableMapping) -> None:
        refuse_links_out(store, root)
        self._store, self._mapping = store, mapping
        sizes = {entry.key: entry.size for entry in store.list(root) if entry.size}
        self._keys = sizes.keys()
        if join(root, INFO) not in self._keys:
            if any(
                key.startswith((join(root, "data/"), join(root, "meta/"))) for key in self._keys
            ):
                raise not_ready(store, root, f"{INFO} is absent or empty")
            raise InputError(
                f"{store.locate(root)} is not a LeRobot dataset. Give the folder that holds {INFO}."
            )
        where = store.locate(join(root, INFO))
        self._info = parse_info(store.get(join(root, INFO)), where)
        self._columns = self._info.columns(where)
        named = {key: self._info.features[name].channel(key) for key, name in self._columns.items()}
        action = named.pop("action")
        self.channels = Channels(fps=self._info.fps, observations=named, action=action)

        declared = read_index(store, root, self._info, self._keys)
        self.indices = {episode.index for episode in declared}
        self._files: dict[str, list[Declared]] = {}
        for episode in declared:
            self._files.setdefault(episode.data, []).append(episode)
            if (size := sizes.get(episode.data, 0) / 1e6) > MAX_FILE_MEGABYTES:
                raise InputError(
                    f"{store.locate(episode.data)} holds {size:,.0f} MB, and the limit is "
                    f"{MAX_FILE_MEGABYTES:,} MB. Write the dataset with smaller data files."
                )
        self.findings = list(self._check_metadata(declared))
        try:
            for key in self._files:
                require_whole(store, root, key, self._keys)
        except NotReady as error:
            lengths = [episode.length for episode in declared]
            if None not in lengths:
                listed = sum(filter(None, lengths))
                self.findings += _check_total("frames", self._info.total_frames, listed)
            totals = [one.message for one in self.findings if one.kind == "wrong_total"]
            raise NotReady(" ".join([str(error), *totals])) from None
        self.findings += check_videos(store, declared, self._keys, self._info.fps)

    def read(self) -> Iterator[Episode | Finding]:
        """Every episode that has frames, and whatever is found wrong on the way."""
        total = 0
        for key, declared in self._files.items():
            data = self._store.get(key)
            try:
                frames = self._decode(data)
                rows = _rows_by_episode(frames, declared)
            except (pa.ArrowException, OSError, ValueError) as error:
                for episode in declared:
                    message = f"Episode {episode.index} in {self._store.locate(key)}: {error}."
                    yield Finding(episode.index, None, "unreadable", message, True)
                continue
            total += sum(map(len, rows.values()))
            for episode in declared:
                if episode.index in rows:
                    own = rows.pop(episode.index)
                    yield from self._episode(episode, {k: v[own] for k, v in frames.items()})
                else:
                    message = f"Episode {episode.index} has no frames."
                    yield Finding(episode.index, None, "empty", message, True)
            for index in rows:
                message = f"{self._store.locate(key)} holds episode {index}, undeclared in meta/."
                yield Finding(index, None, "undeclared", message, True)
        yield from _check_total("frames", self._info.total_frames, total)

    def _check_metadata(self, declared: list[Declared]) -> Iterator[Finding]:
        yield from _check_total("episodes", self._info.total_episodes, len(declared))
        for name, feature in self._info.features.items():
            if feature.dtype == "video":
                refs = (episode.videos.get(name) for episode in declared)
                if absent := sum(ref is None or ref.key not in self._keys for ref in refs):
                    message = f"{name} has no video for {absent} of {len(declared)} episodes."
                    yield Finding(None, name, "missing_video", message, False)
            elif name.startswith("observation.") and name not in self._columns:
                message = f"{name} is {feature.dtype} {list(feature.shape)}, which is not read."
                yield Finding(None, name, "unread_feature", message, False)

    def _decode(self, data: bytes) -> Frames:
        table = decode(data, [*self._columns.values(), *_SCALARS, *TAKEOVER])
        if not table.num_rows:
            return {}
        frames = {
            key: _numbers(table, name, self._info.features[name].width, np.float32)
            for key, name in self._columns.items()
        }
        for name in table.column_names:
            if name in _SCALARS or name in TAKEOVER:
                frames[name] = _numbers(table, name, 1, np.float64)[:, 0]
        return frames

    def _episode(self, declared: Declared, frames: Frames) -> Iterator[Episode | Finding]:
        index, length = declared.index, len(frames["action"])
        if declared.length and length < declared.length:
            message = f"Episode {index} is truncated: it has {length} of {declared.length} frames."
            yield Finding(index, None, "truncated", message, True)
            return
        if declared.length not in (None, length):
            message = f"Episode {index} declares {declared.length} frames and has {length}."
            yield Finding(index, None, "wrong_total", message, False)
        numbers = frames.get("frame_index")
        if numbers is not None and (numbers[1:] == numbers[:-1]).any():
            message = f"Episode {index} uses a frame_index twice, so its order is unknown."
            yield Finding(index, "frame_index", "repeated_frames", message, True)
            return

        if numbers is not None and (lost := numbers[-1] - numbers[0] + 1 - length) > 0:
            message = f"Episode {index} has dropped {lost:,.0f} frames: its frame_index skips."
            yield Finding(index, "frame_index", "dropped_frames", message, False)

        confidence, found = usable_confidence(frames.get(CONFIDENCE), index)
        yield from found
        takeover = next((frames[name] for name in TAKEOVER if name in frames), np.zeros(length))
        nominal = frames.get("timestamp", np.arange(length) / self._info.fps)
        yield Episode(
            index=index,
            timestamps=frames.get(MEASURED_TIME, nominal),
            observations={key: frames[key] for key in self.channels.observations},
            action=frames["action"],
            takeover=takeover > 0,
            confidence=confidence,
            reported_success=_success(frames),
            videos={name: ref for name, ref in declared.videos.items() if ref.key in self._keys},
        )


def _numbers(table: pa.Table, name: str, width: int, dtype: type[np.floating]) -> NDArray[Any]:
    if name not in table.column_names:
        raise ValueError(f"it has no column {name}")
    try:
        values = from_column(table[name]).astype(dtype, copy=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} is not a table of numbers ({error})") from None
    if values.shape[1] != width:
        raise ValueError(f"{name} has {values.shape[1]} values a frame, where {width} are declared")
    return values


def _rows_by_episode(frames: Frames, declared: list[Declared]) -> dict[int, Ints]:
    """Each episode's rows, in the order of its frames."""
    if not frames:
        return {}
    count = len(frames["action"])
    owner = frames.get("episode_index")
    # A dataset merged by renaming its files keeps the old numbers inside them.
    if len(declared) == 1 and (owner is None or (owner == owner[0]).all()):
        owner = np.full(count, declared[0].index)
    if owner is None or not np.isfinite(owner).all():
        raise ValueError("it holds several episodes, and not every row has an episode_index")
    order = np.lexsort((frames.get("frame_index", np.arange(count)), owner))
    indices, starts = np.unique(owner[order].astype(int), return_index=True)
    return dict(zip(indices.tolist(), np.split(order, starts[1:]), strict=True))


def _success(frames: Frames) -> bool | None:
    if SUCCESS not in frames or (SUCCESS_KNOWN in frames and not frames[SUCCESS_KNOWN].any()):
        return None
    highest = np.fmax.reduce(frames[SUCCESS])
    return None if np.isnan(highest) else bool(highest > 0)


def _check_total(what: str, declared: int | None, found: int) -> Iterator[Finding]:
    if declared not in (None, found):
        message = f"{INFO} declares {declared:,} {what}, and {found:,} were found."
        yield Finding(None, None, "wrong_total", message, False)
