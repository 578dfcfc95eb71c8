"""Writing a LeRobot v3.0 dataset."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from posixpath import join
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from robot_flywheel.episodes.channels import Channels
from robot_flywheel.episodes.episode import Episode, Ints, Origin
from robot_flywheel.episodes.lerobot.info import (
    CONFIDENCE,
    DONE,
    INFO,
    MEASURED_TIME,
    SUCCESS,
    SUCCESS_KNOWN,
    TAKEOVER,
)
from robot_flywheel.episodes.lerobot.stats import Running, of_episodes, of_pictures, overall
from robot_flywheel.episodes.lerobot.tasks import TASKS, tasks_table
from robot_flywheel.episodes.lerobot.videos import (
    FILES_PER_CHUNK,
    VIDEO_PATH,
    Footage,
    check_pictures,
    film,
    video_feature,
)
from robot_flywheel.episodes.parquet import encode, to_column
from robot_flywheel.episodes.sidecar import MACHINE_SIDECAR, machine_sidecar
from robot_flywheel.errors import InputError
from robot_flywheel.store.base import Store

FILE_FRAMES = 100_000
"""A data file that has this many takes no more episodes."""
_SAMPLED_FRAMES = 100_000
"""Quantiles are exact up to this many frames, and from a sample of this size beyond."""
_LISTING_PATH = "meta/episodes/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"

_DATA_PATH = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"

Columns = dict[str, NDArray[Any]]


class Streamed:
    """Episodes that are loaded afresh each time that they are gone through."""

    def __init__(self, load: Callable[[], Iterable[Episode]]) -> None:
        self._load = load

    def __iter__(self) -> Iterator[Episode]:
        return iter(self._load())


def write_lerobot(
    store: Store,
    root: str,
    channels: Channels,
    episodes: Sequence[Episode] | Streamed,
    job: str,
    footage: Mapping[str, Footage] | None = None,
) -> None:
    """Write `episodes`, numbered from 0, under the key `root`. `job` is the default task.

    They are gone through twice: to check them all, and to write a data file's worth at a time.
    `meta/info.json` goes last, so nobody takes a half-written dataset for a whole one. The same
    call again finishes an interrupted write, and never replaces a file.

    The episodes' `pictures` become videos. `footage` names cameras whose videos are in place.
    """
    survey = _Survey(channels, episodes, job)

    def put(name: str, data: bytes) -> None:
        key = join(root, name)
        if not store.put(key, data) and store.get(key) != data:
            raise InputError(f"{store.locate(root)} holds another recording. Use a new folder.")

    footage = dict(footage or {})
    if survey.cameras:
        check_pictures(held := list(episodes))
        footage |= {one: film(put, one, held, channels.fps) for one in sorted(survey.cameras)}
    places = {one: video.listing(survey.lengths, channels.fps) for one, video in footage.items()}
    pixels = {one: video.samples(len(survey.lengths)) for one, video in footage.items()}
    running, chance = defaultdict[str, Running](Running), np.random.default_rng(0)
    share, first, start = _SAMPLED_FRAMES / sum(survey.lengths), 0, 0
    for number, batch in enumerate(_batches(episodes)):
        own, (chunk, file) = slice(first, first + len(batch)), divmod(number, FILES_PER_CHUNK)
        lengths = np.array(survey.lengths[own], np.int64)
        stops = start + np.cumsum(lengths)
        columns = _columns(channels, batch, survey, first, start)
        if footage:  # LeRobot finds a frame's picture by its time, to within 0.1 ms
            columns[MEASURED_TIME] = columns["timestamp"]
            columns["timestamp"] = (columns["frame_index"] / channels.fps).astype(np.float32)
        frames = pa.table({name: to_column(values) for name, values in columns.items()})
        put(_DATA_PATH.format(chunk_index=chunk, file_index=file), encode(frames))
        listing: dict[str, Any] = {
            "episode_index": np.arange(own.start, own.stop),
            "tasks": [list(dict.fromkeys(_tasks(one, job).values())) for one in batch],
            "length": lengths,
            "data/chunk_index": np.full_like(lengths, chunk),
            "data/file_index": np.full_like(lengths, file),
            "dataset_from_index": stops - lengths,
            "dataset_to_index": stops,
            "meta/episodes/chunk_index": np.full_like(lengths, chunk),
            "meta/episodes/file_index": np.full_like(lengths, file),
            **of_episodes(columns, lengths.tolist()),
        }
        for camera in footage:
            for name, values in places[camera].items():
                kind = pa.int64() if name.endswith("index") else pa.float64()
                listing[f"videos/{camera}/{name}"] = pa.array(values[own], kind)
            listing |= of_pictures(camera, pixels[camera][own])
        put(_LISTING_PATH.format(chunk_index=chunk, file_index=file), encode(pa.table(listing)))
        sampled = chance.random(len(frames)) < share
        for name, column in columns.items():
            running[name].add(column, sampled)
        first, start = own.stop, int(stops[-1])

    stats = {name: one.overall() for name, one in running.items()}
    info = _info(channels, columns, survey)
    for camera, video in footage.items():
        stats[camera] = overall(video.pixels, is_picture=True)
        info["features"][camera] = video_feature(video, info["fps"])
        info["video_path"] = VIDEO_PATH
    put(TASKS, encode(tasks_table(list(survey.tasks))))
    put("meta/stats.json", _json(stats))
    put(MACHINE_SIDECAR, machine_sidecar(channels, survey.origins))
    put(INFO, _json(info))


class _Survey:
    """What must be known of all the episodes before the first is written."""

    def __init__(self, channels: Channels, episodes: Iterable[Episode], job: str) -> None:
        self.job = job
        self.lengths: list[int] = []
        self.origins: list[Origin] = []
        self.tasks: dict[str, int] = {}
        self.cameras: set[str] = set()
        self.success_known: set[bool] = set()
        self.has_confidence = False
        for key in channels.observations:
            if not key.startswith("observation.") or "/" in key:
                raise InputError(f"LeRobot cannot hold {key!r}. Name it like observation.state.")
        for episode in episodes:
            _check(channels, episode)
            self.lengths.append(len(episode))
            self.origins.append(episode.origin)
            for text in _tasks(episode, job).values():
                self.tasks.setdefault(text, len(self.tasks))
            self.cameras.update(episode.pictures)
            self.success_known.add(episode.reported_success is not None)
            self.has_confidence |= episode.confidence is not None
        if not any(self.lengths):
            raise InputError("There are no frames to write. Record an episode first.")


def _tasks(episode: Episode, job: str) -> dict[int, str]:
    return {at: text or job for at, text in episode.tasks.items()}


def _batches(episodes: Iterable[Episode]) -> Iterator[list[Episode]]:
    batch: list[Episode] = []
    frames = 0
    for episode in episodes:
        if len(episode) and frames >= FILE_FRAMES:
            yield batch
            batch, frames = [], 0
        batch.append(episode)
        frames += len(episode)
    yield batch


def _check(channels: Channels, episode: Episode) -> None:
    arrays = {**episode.observations, "action": episode.action}
    shapes: dict[str, tuple[int, ...]] = {
        key: (len(episode), len(channel.names)) for key, channel in channels.named.items()
    }
    for key in ("timestamps", "takeover", "confidence"):
        if (values := getattr(episode, key)) is not None:
            arrays[key], shapes[key] = values, (len(episode),)
    for key, shape in shapes.items():
        if (found := arrays[key].shape if key in arrays else None) != shape:
            raise InputError(
                f"Episode {episode.index} needs {key} of shape {shape}, and has {found}."
            )


def _columns(
    channels: Channels, episodes: Sequence[Episode], survey: _Survey, first: int, start: int
) -> Columns:
    """Each is (T, n), or (T,) where n is 1: LeRobot cannot load a list of one.

    `first` and `start` are the episodes and the frames that come before these.
    """
    lengths = np.array([len(episode) for episode in episodes], np.int64)

    def joined(arrays: list[NDArray[Any]]) -> NDArray[np.float32]:
        values = np.concatenate(arrays, dtype=np.float32)
        return values[:, 0] if values.shape[1:] == (1,) else values

    index = np.arange(lengths.sum(), dtype=np.int64)
    frame_index = index - np.repeat(np.cumsum(lengths) - lengths, lengths)
    done = frame_index == np.repeat(lengths - 1, lengths)
    columns: Columns = {
        **{key: joined([e.observations[key] for e in episodes]) for key in channels.observations},
        "action": joined([e.action for e in episodes]),
        TAKEOVER[0]: np.concatenate([e.takeover for e in episodes]).astype(bool),
        DONE: done,
    }
    known = [e.reported_success is not None for e in episodes]
    if True in survey.success_known:
        columns[SUCCESS] = done & np.repeat([bool(e.reported_success) for e in episodes], lengths)
        if False in survey.success_known:
            columns[SUCCESS_KNOWN] = np.repeat(known, lengths)
    if survey.has_confidence:
        columns[CONFIDENCE] = joined(
            [np.full(len(e), np.nan) if e.confidence is None else e.confidence for e in episodes]
        )
    return columns | {
        # From the episode's start, as the format asks: float32 cannot hold a clock's reading.
        "timestamp": joined([e.timestamps - e.timestamps[:1] for e in episodes]),
        "frame_index": frame_index,
        "episode_index": first + np.repeat(np.arange(len(episodes), dtype=np.int64), lengths),
        "index": start + index,
        "task_index": _task_numbers(
            [_tasks(e, survey.job) for e in episodes], survey.tasks, lengths
        ),
    }


def _task_numbers(
    tasks: Sequence[dict[int, str]], number_of: dict[str, int], lengths: Ints
) -> Ints:
    """(T,) from the first frame of each task in each episode."""
    numbers = [number_of[text] for each in tasks for text in each.values()]
    counts = [
        np.diff([0, *list(each)[1:], length]) for each, length in zip(tasks, lengths, strict=True)
    ]
    return np.repeat(np.array(numbers, np.int64), np.concatenate(counts))


def _info(channels: Channels, columns: Columns, survey: _Survey) -> dict[str, Any]:
    episodes = len(survey.lengths)
    return {
        "codebase_version": "v3.0",
        "robot_type": None,
        "fps": int(channels.fps) if channels.fps.is_integer() else channels.fps,
        "total_episodes": episodes,
        "total_frames": sum(survey.lengths),
        "total_tasks": len(survey.tasks),
        "chunks_size": FILES_PER_CHUNK,
        "data_files_size_in_mb": 100,
        "video_files_size_in_mb": 200,
        "splits": {"train": f"0:{episodes}"},
        "data_path": _DATA_PATH,
        "video_path": None,
        "features": {
            name: {
                "dtype": values.dtype.name,
                "shape": values.shape[1:] or [1],
                "names": channels.named[name].names if name in channels.named else None,
            }
            for name, values in columns.items()
        },
    }


def _json(plain: object) -> bytes:
    return json.dumps(plain, indent=2).encode()
