"""Releases on the robot's own disk, verified and ready to run."""

import os
import shutil
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from robot_flywheel.episodes.channels import Channels
from robot_flywheel.errors import FlywheelError, InputError
from robot_flywheel.robot import disk
from robot_flywheel.robot.adapter import Adapter, AdapterPolicy
from robot_flywheel.robot.image_encoder import CameraPolicy
from robot_flywheel.robot.periodic import log
from robot_flywheel.robot.release import CHECKPOINT, MANIFEST, Manifest, Release, load_release
from robot_flywheel.robot.runtime import OnnxPolicy
from robot_flywheel.schema import Frozen, parse_json
from robot_flywheel.store import folders
from robot_flywheel.store.base import Missing, Store
from robot_flywheel.store.local import LocalStore

RELEASES_KEPT = 4
"""The latest to be loaded, besides those that `current.json` names."""
_ADAPTERS_KEPT = 2
"""While another starts. Each holds a model in memory, and there may be only one GPU."""


class Ready(NamedTuple):
    """A checkpoint's folder has a policy too if the robot has an adapter."""

    manifest: Manifest
    policy: OnnxPolicy | CameraPolicy | AdapterPolicy | None
    checkpoint: Path | None

    @property
    def can_run(self) -> bool:
        """If not, its adapter has failed, and it is loaded again."""
        return not isinstance(self.policy, AdapterPolicy) or self.policy.is_open


class _Offered(Frozen):
    format_version: int = 1
    channels: Channels


class Cache:
    """`channels` are what the robot's program offers: by default, its first release's."""

    def __init__(
        self, store: Store, folder: Path, channels: Channels | None, adapter: Adapter | None
    ) -> None:
        self._store, self._folder, self._channels = store, folder / "cache", channels
        self._adapter = adapter
        self._pin = folder / "channels.json"
        self._ready: dict[tuple[str, str], Ready] = {}
        self._asked_at: dict[tuple[str, str | None], float] = {}
        self._installing = threading.Lock()  # never held while the store is asked
        if channels is None:
            with suppress(FileNotFoundError, InputError):
                self._channels = parse_json(_Offered, self._pin.read_bytes(), "").channels
        else:
            self._offer(channels)

    def fetch(self, version: str, digest: str | None) -> Ready:
        """From the store, unless a copy with that digest is here."""
        if digest:
            with suppress(Missing):
                return self.kept(version, digest)
        release = load_release(self._store, version, digest)
        manifest = release.manifest
        self._require_channels(manifest)
        copy = LocalStore(self._place(version, manifest.digest))
        if manifest.kind == "outside":
            release.copy_to(copy)
            return self.kept(version, manifest.digest)  # what will run is the copy, so verify that
        ready = self._install(release)
        try:
            release.copy_to(copy)
        except FlywheelError as error:
            log.warning("A release could not be kept for the next start. %s", error)
        return ready

    def kept(self, version: str, digest: str | None) -> Ready:
        """Without the store, or `Missing`. With no digest, the copy that was loaded last."""
        self._asked_at[version, digest] = time.monotonic()
        if digest and (ready := self._ready.get((version, digest))) and ready.can_run:
            return ready
        for place in self._places():
            whole = (place / folders.RELEASES / version / MANIFEST).exists()
            if whole and place.name.startswith(f"{version}-{(digest or '')[:16]}"):
                try:
                    release = load_release(LocalStore(place), version, digest)
                except FlywheelError as error:
                    log.warning("A damaged copy of a release is dropped. %s", error)
                    shutil.rmtree(place, ignore_errors=True)
                else:
                    return self._install(release)
        raise Missing(f"{self._folder} has no sound copy of {version}.")

    def prune(self, named: Iterable[str]) -> None:
        spared = tuple(digest[:16] for digest in named)
        with self._installing:
            others = [place for place in self._places() if not place.name.endswith(spared)]
            for place in others[RELEASES_KEPT:]:
                self._ready = {
                    key: ready for key, ready in self._ready.items() if self._place(*key) != place
                }
                shutil.rmtree(place, ignore_errors=True)

    def _install(self, release: Release) -> Ready:
        manifest = release.manifest
        key = manifest.version, manifest.digest
        with self._installing:
            if key not in self._ready or not self._ready[key].can_run:
                self._require_channels(manifest)
                outside = manifest.kind == "outside"
                self._ready[key] = self._external(manifest) if outside else _tried(release)
                if self._channels is None:
                    self._offer(manifest.channels)
                with suppress(OSError):
                    os.utime(self._place(*key))
            return self._ready[key]

    def _external(self, manifest: Manifest) -> Ready:
        place = self._place(manifest.version, manifest.digest)
        folder, policy = place / folders.RELEASES / manifest.version / CHECKPOINT, None
        if self._adapter:
            # Production is asked for at every poll. One that is dropped ends once nothing uses it.
            running = [key for key, one in self._ready.items() if one.checkpoint]
            running.sort(key=lambda key: -self._asked_at.get(key, 0))
            for key in running[_ADAPTERS_KEPT:]:
                del self._ready[key]
            policy = AdapterPolicy(self._adapter, folder, manifest.channels, manifest.job)
        return Ready(manifest, policy, folder)

    def close(self) -> None:
        """End the adapters, which may hold a GPU's memory."""
        for ready in list(self._ready.values()):
            if isinstance(ready.policy, AdapterPolicy):
                ready.policy.close()

    def _require_channels(self, manifest: Manifest) -> None:
        offered = self._channels or manifest.channels
        if problems := manifest.channels.differences(offered, manifest.version, live=True):
            raise InputError(
                f"This robot does not have its channels: {'; '.join(problems)}. Once the program "
                f"offers them, pass `channels` to Robot, or delete {self._pin} and restart it."
            )

    def _offer(self, channels: Channels) -> None:
        self._channels = channels
        with suppress(OSError):  # a full disk is reported by the spool
            disk.write(self._pin, _Offered(channels=channels).model_dump_json().encode())

    def _place(self, version: str, digest: str) -> Path:
        return self._folder / f"{version}-{digest[:16]}"

    def _places(self) -> list[Path]:
        """The latest to be loaded first."""
        return sorted(self._folder.glob("v*"), key=lambda place: -place.stat().st_mtime_ns)


def _tried(release: Release) -> Ready:
    """One step shows that the graph fits its manifest, and pays for the slow first run."""
    policy, channels = release.onnx(real=True), release.manifest.channels
    policy.reset(np.ones(1, bool))
    zeros = {key: np.zeros((1, len(one.names))) for key, one in channels.observations.items()}
    if isinstance(policy, CameraPolicy):
        black = {
            camera.key: np.zeros((1, camera.height, camera.width, 3), np.uint8)
            for camera in channels.cameras
        }
        ((feeds, features),) = policy.another().see(zeros | black).items()
        if (shape := features.shape) != zeros[feeds].shape:
            raise FlywheelError(
                f"Its encoder returns features of shape {shape}, unlike its manifest."
            )
    if (shape := policy.act(zeros).action.shape) != (1, len(channels.action.names)):
        raise FlywheelError(f"Its graph returns actions of shape {shape}, unlike its manifest.")
    return Ready(release.manifest, policy, None)
