"""What a robot's own program calls."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from robot_flywheel.episodes.episode import Episode, Origin
from robot_flywheel.episodes.lerobot.write import write_lerobot
from robot_flywheel.errors import InputError
from robot_flywheel.robot.live import LiveEpisode
from robot_flywheel.robot.release import Manifest, Release, load_release
from robot_flywheel.schema import validate
from robot_flywheel.store import doors
from robot_flywheel.store.base import Store
from robot_flywheel.store.current import CURRENT, read_current
from robot_flywheel.store.url import open_store

EPISODES_PER_RECORDING = 50


class Assignment(NamedTuple):
    release: Release
    canary: bool
    """Whether chance chose between two releases."""


class Robot:
    """Use it in a `with` block, which delivers the last episodes on the way out."""

    def __init__(self, store: Store | str | Path, name: str, seed: int | None = None) -> None:
        if not re.fullmatch(r"\w[\w.-]*", name):
            raise InputError(f"Name the robot with letters, digits, '-' and '.', not {name!r}.")
        self.store = open_store(store) if isinstance(store, str | Path) else store
        self.name = name
        self._coin = np.random.default_rng(seed)
        self._releases: dict[str, Release] = {}
        self._waiting: list[tuple[Episode, Manifest]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.flush()

    @contextmanager
    def episode(self, release: str | None = None, **origin: Any) -> Iterator[LiveEpisode]:
        """One attempt, under the release that `assign` picks unless one is named.

        `origin` takes the fields of `Origin`, such as `scene`, `operator` and `purpose`. An
        episode that ends in an exception is recorded too, as a failure.
        """
        purpose = origin.setdefault("purpose", "production")
        if release is not None:
            chosen = Assignment(self.release(release), canary=False)
        else:
            (chosen,) = self.assign(1, with_canary=purpose == "production")
        manifest = chosen.release.manifest
        facts = {"robot": self.name, "release": manifest.version, "canary": chosen.canary}
        origin = {"started_at": datetime.now(UTC), **origin, **facts}
        live = LiveEpisode(chosen.release, validate(Origin, origin, "The episode's origin"))
        try:
            yield live
        except BaseException:
            live.success = False
            raise
        finally:
            if recorded := live.recorded():
                self._waiting.append((recorded, manifest))
        if len(self._waiting) >= EPISODES_PER_RECORDING:
            self.flush()

    def assign(self, episodes: int, with_canary: bool = True) -> list[Assignment]:
        """The release for each of the next episodes: production, or by chance the canary."""
        current, _ = read_current(self.store)
        if current.production is None:
            raise InputError(
                f"{self.store.locate(CURRENT)} names no production release. "
                "Check the store's path, or run `flywheel status` to see what the cycle needs."
            )
        production = self.release(current.production, current.digests[current.production])
        if current.canary is None or not with_canary:
            return [Assignment(production, canary=False)] * episodes
        canary = self.release(current.canary, current.digests[current.canary])
        tosses = self._coin.random(episodes) < current.share
        return [Assignment(canary if toss else production, canary=True) for toss in tosses]

    def release(self, version: str, digest: str | None = None) -> Release:
        """Loaded and verified once."""
        if version not in self._releases:
            self._releases[version] = load_release(self.store, version, digest)
        return self._releases[version]

    def deliver(self, episodes: Sequence[Episode], manifest: Manifest) -> str:
        """Write finished episodes to the inbox as one LeRobot dataset, and return its key."""
        root = f"{doors.RECORDINGS}/{self.name}/{episodes[0].id}-{len(episodes)}"
        write_lerobot(self.store, root, manifest.channels, episodes, manifest.job)
        return root

    def flush(self) -> None:
        """Deliver the episodes recorded so far."""
        if self._waiting:
            self.deliver([episode for episode, _ in self._waiting], self._waiting[-1][1])
            self._waiting.clear()
