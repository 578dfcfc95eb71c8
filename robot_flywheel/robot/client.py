"""What a robot's own program calls."""

import atexit
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from robot_flywheel.episodes.channels import Channels
from robot_flywheel.episodes.episode import PLANNED_SCENE, Episode, Origin
from robot_flywheel.episodes.lerobot.write import write_lerobot
from robot_flywheel.episodes.tasks import task_key
from robot_flywheel.errors import FlywheelError, InputError
from robot_flywheel.robot.adapter import Adapter
from robot_flywheel.robot.cache import Ready
from robot_flywheel.robot.disk import default_folder
from robot_flywheel.robot.explorer import Explorer
from robot_flywheel.robot.home import Home
from robot_flywheel.robot.live import LiveEpisode
from robot_flywheel.robot.periodic import WarnOnce, log, why
from robot_flywheel.robot.release import Manifest, Release, load_release
from robot_flywheel.robot.session import RobotSession, no_production
from robot_flywheel.robot.spool import EPISODES_PER_RECORDING
from robot_flywheel.schema import validate
from robot_flywheel.store import folders
from robot_flywheel.store.base import Store
from robot_flywheel.store.current import read_current
from robot_flywheel.store.permit import Permit
from robot_flywheel.store.project_file import PROJECT_FILE
from robot_flywheel.store.selection import check_robot_name
from robot_flywheel.store.url import open_store

__all__ = ["EPISODES_PER_RECORDING", "Assignment", "Robot"]


class Assignment(NamedTuple):
    release: Release
    canary: bool
    """Whether chance chose between two releases."""


class Robot:
    """Use it in a `with` block, which delivers the last episodes on the way out.

    `folder`, on the robot's own disk, holds its releases and up to `spool_mb` of undelivered
    episodes. A release is refused unless it fits `channels`, which default to the first one's.
    With an `adapter`, `act` runs external checkpoints too, each in a process of its own.

    `assign`, `toss`, `release` and `deliver` are for running many episodes at once, as a simulated
    site does. They ask the store directly, and use no folder and no thread.
    """

    def __init__(
        self,
        store: Store | str | Path,
        name: str,
        seed: int | None = None,
        *,
        folder: str | Path | None = None,
        channels: Channels | None = None,
        spool_mb: float = 2000,
        adapter: Adapter | None = None,
    ) -> None:
        self.name = check_robot_name(name)
        if not spool_mb > 0:
            raise InputError(f"spool_mb is {spool_mb}. Pass the megabytes that episodes may fill.")
        self.store = open_store(store) if isinstance(store, str | Path) else store
        self.folder = Path(folder or default_folder(self.store, name)).expanduser().absolute()
        self.lost = 0
        """Episodes that could not be kept, because the disk or the spool was full."""
        self._channels, self._spool_mb, self._adapter = channels, spool_mb, adapter
        self._coin = np.random.default_rng(seed)
        self._releases: dict[str, Release] = {}
        self._running: RobotSession | None = None
        self._losing = False
        self._warn = WarnOnce()

    def __enter__(self) -> Self:
        self._started()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def episode(self, release: str | None = None, **origin: Any) -> Iterator[LiveEpisode]:
        """One attempt, under one release from its first step to its last.

        That is the one named, or else a selected trial's, or production, or by chance the canary.
        If the owner has turned exploration on, production may explore: see `episode.exploring`.
        `origin` takes the fields of `Origin`, such as `task`, `scene`, `purpose` and `started_at`.
        The policy is given the task. A selected trial brings its own: see `episode.task`.
        An episode that ends in an exception is recorded too, as a failure.
        """
        running = self._started()
        given = validate(Origin, {"purpose": "production", **origin}, "The episode's origin")
        if given.purpose == "exploration" or given.perturbation or given.exploration_chance:
            raise InputError(
                "A program cannot make an episode explore. Set exploration.share in "
                "flywheel.yaml, and the robot chooses by chance."
            )
        try:
            chosen, facts, code = self._choose(running, release, given)
        except FlywheelError:
            if running.home.successor is None:
                raise
            running = self._started()  # it found another project while it looked for a release
            chosen, facts, code = self._choose(running, release, given)
        version = chosen.manifest.version
        facts |= {"robot": self.name, "release": version}
        known = given.but(started_at=given.started_at or datetime.now(UTC), **facts)
        level = None if known.purpose == "trial" else running.level(version)
        if (project := running.home.project).id is None:
            self._warn(
                "no limits",
                f"{PROJECT_FILE} has never been read from {self.store.locate()}, so no action is "
                "limited. `flywheel advance` writes it.",
            )
        live = LiveEpisode(chosen, known, project.action_limits, self._warn, level, code)
        try:
            yield live
        except BaseException:
            live.success = False
            raise
        finally:
            if (
                given.task
                and task_key(given.task) != task_key(known.task)
                and not live.task_was_read
            ):
                live.origin = live.origin.but(task=given.task)
                self._warn(
                    "task",
                    f"A trial's task was {known.task!r}, but the program ran {given.task!r}, so "
                    "the trial does not count. Give the policy `episode.task`.",
                )
            self._keep(running, live, chosen.manifest)

    @property
    def undelivered(self) -> int:
        """Episodes that are safe on the robot's disk, and not yet in the store."""
        return len(self._started().spool)

    def flush(self, timeout_s: float = 10) -> bool:
        """Deliver the episodes recorded so far. Returns whether all have arrived."""
        return self._started().flush(timeout_s)

    def refresh(self, timeout_s: float = 10) -> bool:
        """Look at the store now. Returns whether the robot has its production release."""
        running = self._started()
        fresh = running.refresh(timeout_s)
        return self._started().refresh(timeout_s) if running.home.successor else fresh

    def close(self, timeout_s: float = 10) -> None:
        """Deliver what can be delivered in that time, and stop. The rest goes at the next start."""
        running, self._running = self._running, None
        if running:
            atexit.unregister(self.close)
            try:
                running.stop(timeout_s)
            except OSError as error:  # it must not take the place of the program's own exception
                log.error("%s cannot be read. %s", self.folder, why(error))

    def _started(self) -> RobotSession:
        """For the project that the store holds, as far as the robot knows."""
        while self._running is None or self._running.home.successor:
            place = self._running.home.successor if self._running else None
            self.close()
            home = Home(self.store, self.folder, self._warn, place)
            self._running = RobotSession(
                self.store, self.name, home, self._channels, self._spool_mb, self._adapter
            )
            atexit.register(self.close)
        return self._running

    def _choose(
        self, running: RobotSession, named: str | None, origin: Origin
    ) -> tuple[Ready, dict[str, Any], str | None]:
        """The release, what that choice says of the origin, and its code if it is a trial's."""
        if named is not None:
            return running.named(named), {"canary": False}, None
        if origin.purpose in ("production", "trial") and (selected := running.listener.take()):
            trial, release = selected
            facts = {"purpose": "trial", "scene": trial.scene, "canary": False}
            facts |= {"task": trial.task or origin.task}
            return release, facts | {"operator": trial.operator or origin.operator}, trial.code
        active_releases, production = running.active_releases()
        if origin.purpose == "production" and (canary := active_releases.trusted_canary):
            toss = self._coin.random() < active_releases.current.share
            return canary if toss else production, {"canary": True}, None
        if origin.purpose != "production" or PLANNED_SCENE.fullmatch(origin.scene or ""):
            return production, {"canary": False}, None
        chosen = running.explorer.toss(
            active_releases.trusted_permit, production.manifest, self._coin
        )
        return production, {"canary": False, **chosen}, None

    def _keep(self, running: RobotSession, live: LiveEpisode, manifest: Manifest) -> None:
        try:
            if episode := live.end():
                running.spool.add(episode, manifest, live.videos)
                if self._losing:
                    log.warning("Episodes are kept again. %d were lost in all.", self.lost)
                self._losing = False
        except Exception as error:  # noqa: BLE001 - a lost recording must not stop the line
            self.lost += 1
            if not self._losing:
                log.error("The robot runs on, but its episodes are being lost. %s", why(error))
            self._losing = True

    def assign(self, episodes: int, with_canary: bool = True) -> list[Assignment]:
        """The release for each of the next episodes: production, or by chance the canary."""
        current, _ = read_current(self.store)
        if current.production is None:
            raise no_production(self.store)
        production = self.release(current.production, current.digests[current.production])
        if current.canary is None or not with_canary:
            return [Assignment(production, canary=False)] * episodes
        canary = self.release(current.canary, current.digests[current.canary])
        tosses = self._coin.random(episodes) < current.share
        return [Assignment(canary if toss else production, canary=True) for toss in tosses]

    def toss(
        self, assigned: Sequence[Assignment], permit: Permit, explorer: Explorer
    ) -> list[dict[str, Any]]:
        """For each of those episodes, the fields of its origin that say whether it explores."""
        return [
            {} if canary else explorer.toss(permit, release.manifest, self._coin)
            for release, canary in assigned
        ]

    def release(self, version: str, digest: str | None = None) -> Release:
        """Loaded and verified once."""
        if version not in self._releases:
            self._releases[version] = load_release(self.store, version, digest)
        return self._releases[version]

    def deliver(self, episodes: Sequence[Episode], manifest: Manifest) -> str:
        """Write finished episodes to the inbox as one LeRobot dataset, and return its key."""
        root = f"{folders.RECORDINGS}/{self.name}/{episodes[0].id}-{len(episodes)}"
        write_lerobot(self.store, root, manifest.channels, episodes, manifest.job)
        return root
