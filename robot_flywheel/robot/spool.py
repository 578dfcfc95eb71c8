"""Finished episodes on the robot's own disk, until the store has them.

An episode's file moves from `waiting/` to `packing/`, and that folder then becomes `sending/NAME`.
From there on the recording's content and name are fixed, so a delivery that was cut short writes
the same files again. Every move is a rename, so a crash leaves each episode in exactly one place.
"""

import fcntl
import io
import shutil
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np

from robot_flywheel.episodes.channels import Channels
from robot_flywheel.episodes.episode import Episode, Floats, Origin
from robot_flywheel.episodes.lerobot.info import INFO
from robot_flywheel.episodes.lerobot.videos import Footage, video_key
from robot_flywheel.episodes.lerobot.write import write_lerobot
from robot_flywheel.errors import FlywheelError, InputError
from robot_flywheel.robot import disk
from robot_flywheel.robot.periodic import log, why
from robot_flywheel.robot.release import Manifest
from robot_flywheel.robot.video_recorder import Video
from robot_flywheel.schema import Frozen, parse_json
from robot_flywheel.store import folders
from robot_flywheel.store.base import Store

EPISODES_PER_RECORDING = 50
LONGEST_WAIT_S = 600
"""An episode that has waited so long goes in a smaller recording."""
RESERVE_BYTES = 50e6
"""Left free on the disk: delivering needs a little room before it frees any."""

_FILES = "*.npz"


class _Header(Frozen):
    format_version: int = 2
    job: str
    channels: Channels
    origin: Origin
    reported_success: bool | None
    cameras: dict[str, tuple[int, int]] = {}
    """The height and width of each video. Version 1 had at most one, of the channels' camera."""


class _Spooled(NamedTuple):
    header: _Header
    episode: Episode
    pixels: dict[str, Floats]
    """A sample of each video. The videos stay on the disk until they are sent."""
    path: Path


class Spool:
    def __init__(self, folder: Path, limit_bytes: float) -> None:
        self.folder, self._limit = folder, limit_bytes
        self._waiting, self._packing = folder / "waiting", folder / "packing"
        self._sending, self._sent = folder / "sending", folder / "sent"
        for place in (self._waiting, self._sending):
            place.mkdir(parents=True, exist_ok=True)
        disk.sync(folder)
        self._counting = threading.Lock()
        self._bytes = _size(self._files())

    def __len__(self) -> int:
        return len(self._files())

    def add(self, episode: Episode, manifest: Manifest, videos: Mapping[str, Video]) -> None:
        data = _dump(episode, manifest, videos)
        if self._bytes + len(data) > self._limit:
            raise FlywheelError(
                f"{self.folder} is at its limit of {self._limit / 1e6:g} MB. "
                "Bring the store back, or raise spool_mb."
            )
        if shutil.disk_usage(self.folder).free - len(data) < RESERVE_BYTES:
            raise FlywheelError(f"The disk that holds {self.folder} is full. Make room on it.")
        disk.write(self._waiting / f"{_new_name()}.npz", data)
        self._count(len(data))

    def deliver(
        self, store: Store, robot: str, everything: bool, is_own: Callable[[], bool]
    ) -> None:
        """Send what is due, oldest first. A part-filled recording waits unless `everything`."""
        with self._locked():
            shutil.rmtree(self._sent, ignore_errors=True)
            while batch := min(self._sending.iterdir(), default=None) or self._pack(everything):
                size = _size(list(batch.glob(_FILES)))
                _require_project(store, is_own)
                self._send(batch, store, f"{folders.RECORDINGS}/{robot}/{batch.name}")
                _require_project(store, is_own)
                batch.rename(self._sent)
                shutil.rmtree(self._sent)
                self._count(-size)

    def copy_to(self, store: Store) -> None:
        """Write every episode there as recordings, and keep it for its own project too."""
        with self._locked():
            while self._pack(everything=True):
                pass
            for batch in sorted(self._sending.iterdir()):
                self._send(batch, store, batch.name)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Against another program with this folder."""
        with (self.folder / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def _pack(self, everything: bool) -> Path | None:
        waiting = sorted(self._waiting.glob(_FILES))[:EPISODES_PER_RECORDING]
        overdue = waiting and time.time() - waiting[0].stat().st_mtime > LONGEST_WAIT_S
        if not self._packing.exists():
            if not (waiting and (everything or overdue or len(waiting) == EPISODES_PER_RECORDING)):
                return None
            self._packing.mkdir()
            for path in waiting:
                path.rename(self._packing / path.name)
        disk.sync(self._packing)
        batch = self._packing.rename(self._sending / _new_name())
        disk.sync(self._sending)
        return batch

    def _send(self, batch: Path, store: Store, key: str) -> None:
        kinds: dict[str, list[_Spooled]] = {}
        for path in sorted(batch.glob(_FILES)):
            if spooled := self._read(path):
                # LeRobot cannot load a dataset in which only some episodes have a camera.
                kind = spooled.header.model_dump_json(include={"job", "channels", "cameras"})
                kinds.setdefault(kind, []).append(spooled)
        for number, group in enumerate(kinds.values()):
            root = key + (f"-{number + 1}" if number else "")
            if f"{root}/{INFO}" in {one.key for one in store.list(root)}:
                continue
            header, episodes = group[0].header, [one.episode for one in group]
            footage = _send_videos(store, root, group)
            try:
                write_lerobot(store, root, header.channels, episodes, header.job, footage)
            except InputError:
                # Another version of the libraries began it, with other bytes. Start it afresh.
                if store.list(root):
                    batch.rename(batch.with_name(_new_name()))
                raise

    def _read(self, path: Path) -> _Spooled | None:
        data = path.read_bytes()
        try:
            return _load(data, path)
        except Exception as error:  # noqa: BLE001 - a damaged archive fails in many ways
            (self.folder / "damaged").mkdir(exist_ok=True)
            aside = path.rename(self.folder / "damaged" / path.name)
            log.error("%s cannot be read, and is not delivered. %s", aside, why(error))
            return None

    def _files(self) -> list[Path]:
        places = (f"waiting/{_FILES}", f"packing/{_FILES}", f"sending/*/{_FILES}")
        found: dict[str, Path] = {}
        for place in places:
            with suppress(FileNotFoundError):  # delivered meanwhile
                found.update((path.name, path) for path in self.folder.glob(place))
        return list(found.values())

    def _count(self, change: int) -> None:
        with self._counting:
            self._bytes = max(0, self._bytes + change)


def _send_videos(store: Store, root: str, group: list[_Spooled]) -> dict[str, Footage]:
    footage = {}
    for number, (camera, size) in enumerate(group[0].header.cameras.items()):
        for index, one in enumerate(group):
            with np.load(one.path, allow_pickle=False) as arrays:
                video = arrays[_nth("video", number)].tobytes()
            store.put(f"{root}/{video_key(camera, index)}", video)
        footage[camera] = Footage(*size, np.concatenate([one.pixels[camera] for one in group]))
    return footage


def _require_project(store: Store, is_own: Callable[[], bool]) -> None:
    """A share that is not mounted looks like an empty folder, and would swallow the episodes."""
    if not is_own():
        raise FlywheelError(f"They are not of the project that {store.locate()} holds now.")
    if not store.list(folders.RELEASES):
        raise FlywheelError(f"{store.locate()} holds no release. Check that it is mounted.")


def _new_name() -> str:
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}-{uuid.uuid4().hex[:6]}"


def _size(files: list[Path]) -> int:
    total = 0
    for path in files:
        with suppress(FileNotFoundError):
            total += path.stat().st_size
    return total


def _dump(episode: Episode, manifest: Manifest, videos: Mapping[str, Video]) -> bytes:
    header = _Header(
        job=manifest.job,
        channels=manifest.channels,
        origin=episode.origin,
        reported_success=episode.reported_success,
        cameras={key: video.size for key, video in videos.items()},
    )
    arrays = {
        "header": np.frombuffer(header.model_dump_json().encode(), np.uint8),
        "timestamps": episode.timestamps,
        "action": episode.action,
        "takeover": episode.takeover,
        **({} if episode.confidence is None else {"confidence": episode.confidence}),
        **{f"observations/{key}": values for key, values in episode.observations.items()},
    }
    for number, video in enumerate(videos.values()):
        arrays[_nth("video", number)] = np.frombuffer(video.mp4, np.uint8)
        arrays[_nth("pixels", number)] = video.pixels
    sink = io.BytesIO()
    np.savez(sink, **arrays)  # type: ignore[arg-type]
    return sink.getvalue()


def _load(data: bytes, path: Path) -> _Spooled:
    arrays = dict(np.load(io.BytesIO(data), allow_pickle=False))
    header = parse_json(_Header, arrays["header"].tobytes(), str(path))
    if (
        header.format_version == 1
        and (camera := header.channels.first_camera)
        and "video" in arrays
    ):
        header = header.but(cameras={camera.key: (camera.height, camera.width)})
    episode = Episode(
        index=0,
        timestamps=arrays["timestamps"],
        observations={key: arrays[f"observations/{key}"] for key in header.channels.observations},
        action=arrays["action"],
        takeover=arrays["takeover"],
        confidence=arrays.get("confidence"),
        reported_success=header.reported_success,
        origin=header.origin,
    )
    pixels = {key: arrays[_nth("pixels", number)] for number, key in enumerate(header.cameras)}
    return _Spooled(header, episode, pixels, path)


def _nth(array: str, camera: int) -> str:
    return f"{array}-{camera}" if camera else array
