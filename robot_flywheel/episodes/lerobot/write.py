"""Writing a LeRobot v3.0 dataset."""

import json
from collections.abc import Mapping, Sequence
from posixpath import join
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from robot_flywheel.episodes.channels import Channels
from robot_flywheel.episodes.episode import Episode, Ints
from robot_flywheel.episodes.lerobot.info import (
    CONFIDENCE,
    DONE,
    INFO,
    MEASURED_TIME,
    SUCCESS,
    SUCCESS_KNOWN,
    TAKEOVER,
)
from robot_flywheel.episodes.lerobot.stats import of_episodes, of_pictures, overall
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
"""An episode that starts past a multiple of this opens the next data file."""

_DATA_PATH = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"

Columns = dict[str, NDArray[Any]]


def write_lerobot(
    store: Store,
    root: str,
    channels: Channels,
    episodes: Sequence[Episode],
    job: str,
    footage: Mapping[str, Footage] | None = None,
) -> None:
    """Write `episodes`, numbered from 0, under the key `root`. `job` is the default task.

    `meta/info.json` goes last, so nobody takes a half-written dataset for a whole one. The same
    call again finishes an interrupted write, and never replaces a file.

    The episodes' `pictures` become videos. `footage` names cameras whose videos are in place.
    """
    _check(channels, episodes)
    check_pictures(episodes)

    def put(name: str, data: bytes) -> None:
        key = join(root, name)
        if not store.put(key, data) and store.get(key) != data:
            raise InputError(f"{store.locate(root)} holds another recording. Use a new folder.")

    lengths = np.array([len(episode) for episode in episodes], np.int64)
    stops = np.cumsum(lengths)
    starts = stops - lengths
    columns = _columns(channels, episodes, lengths, starts)
    tasks = [{at: text or job for at, text in episode.tasks.items()} for episode in episodes]
    texts = list(dict.fromkeys(text for each in tasks for text in each.values()))
    columns["task_index"] = _task_numbers(tasks, texts, lengths)
    cameras = sorted({camera for episode in episodes for camera in episode.pictures})
    footage = {
        **(footage or {}),
        **{one: film(put, one, episodes, channels.fps) for one in cameras},
    }
    if footage:  # LeRobot finds a frame's picture by its time, to within 0.1 ms
        columns[MEASURED_TIME] = columns["timestamp"]
        columns["timestamp"] = (columns["frame_index"] / channels.fps).astype(np.float32)
    frames = pa.table({name: to_column(values) for name, values in columns.items()})
    _, firsts, files = np.unique(starts // FILE_FRAMES, return_index=True, return_inverse=True)
    edges = [*starts[firsts], stops[-1]]
    for number in range(len(firsts)):
        chunk, file = divmod(number, FILES_PER_CHUNK)
        rows = frames[edges[number] : edges[number + 1]]
        put(_DATA_PATH.format(chunk_index=chunk, file_index=file), encode(rows))

    listing: dict[str, Any] = {
        "episode_index": np.arange(len(episodes)),
        "tasks": [list(dict.fromkeys(each.values())) for each in tasks],
        "length": lengths,
        "data/chunk_index": files // FILES_PER_CHUNK,
        "data/file_index": files % FILES_PER_CHUNK,
        "dataset_from_index": starts,
        "dataset_to_index": stops,
        "meta/episodes/chunk_index": np.zeros_like(files),
        "meta/episodes/file_index": np.zeros_like(files),
    }
    listing |= of_episodes(columns, lengths.tolist())
    stats = {name: overall(values) for name, values in columns.items()}
    info = _info(channels, columns, len(episodes), len(texts))
    for camera, video in footage.items():
        places = video.listing(lengths.tolist(), channels.fps)
        listing |= {f"videos/{camera}/{name}": values for name, values in places.items()}
        listing |= of_pictures(camera, video.samples(len(episodes)))
        stats[camera] = overall(video.pixels, is_picture=True)
        info["features"][camera] = video_feature(video, info["fps"])
        info["video_path"] = VIDEO_PATH
    put("meta/episodes/chunk-000/file-000.parquet", encode(pa.table(listing)))
    put(TASKS, encode(tasks_table(texts)))
    put("meta/stats.json", _json(stats))
    put(MACHINE_SIDECAR, machine_sidecar(channels, [episode.origin for episode in episodes]))
    put(INFO, _json(info))


def _check(channels: Channels, episodes: Sequence[Episode]) -> None:
    if not any(len(episode) for episode in episodes):
        raise InputError("There are no frames to write. Record an episode first.")
    for key in channels.observations:
        if not key.startswith("observation.") or "/" in key:
            raise InputError(f"LeRobot cannot hold {key!r}. Name it like observation.state.")
    for episode in episodes:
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
    channels: Channels, episodes: Sequence[Episode], lengths: Ints, starts: Ints
) -> Columns:
    """Each is (T, n), or (T,) where n is 1: LeRobot cannot load a list of one."""

    def joined(arrays: list[NDArray[Any]]) -> NDArray[np.float32]:
        values = np.concatenate(arrays, dtype=np.float32)
        return values[:, 0] if values.shape[1:] == (1,) else values

    index = np.arange(lengths.sum(), dtype=np.int64)
    frame_index = index - np.repeat(starts, lengths)
    done = frame_index == np.repeat(lengths - 1, lengths)
    columns: Columns = {
        **{key: joined([e.observations[key] for e in episodes]) for key in channels.observations},
        "action": joined([e.action for e in episodes]),
        TAKEOVER[0]: np.concatenate([e.takeover for e in episodes]).astype(bool),
        DONE: done,
    }
    known = [e.reported_success is not None for e in episodes]
    if any(known):
        columns[SUCCESS] = done & np.repeat([bool(e.reported_success) for e in episodes], lengths)
        if not all(known):
            columns[SUCCESS_KNOWN] = np.repeat(known, lengths)
    if any(e.confidence is not None for e in episodes):
        columns[CONFIDENCE] = joined(
            [np.full(len(e), np.nan) if e.confidence is None else e.confidence for e in episodes]
        )
    return columns | {
        # From the episode's start, as the format asks: float32 cannot hold a clock's reading.
        "timestamp": joined([e.timestamps - e.timestamps[:1] for e in episodes]),
        "frame_index": frame_index,
        "episode_index": np.repeat(np.arange(len(episodes), dtype=np.int64), lengths),
        "index": index,
    }


def _task_numbers(tasks: Sequence[dict[int, str]], texts: Sequence[str], lengths: Ints) -> Ints:
    """(T,) from the first frame of each task in each episode."""
    number_of = {text: number for number, text in enumerate(texts)}
    numbers = [number_of[text] for each in tasks for text in each.values()]
    counts = [
        np.diff([0, *list(each)[1:], length]) for each, length in zip(tasks, lengths, strict=True)
    ]
    return np.repeat(np.array(numbers, np.int64), np.concatenate(counts))


def _info(channels: Channels, columns: Columns, episodes: int, tasks: int) -> dict[str, Any]:
    return {
        "codebase_version": "v3.0",
        "robot_type": None,
        "fps": int(channels.fps) if channels.fps.is_integer() else channels.fps,
        "total_episodes": episodes,
        "total_frames": len(columns["index"]),
        "total_tasks": tasks,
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
