"""A robot at work for one project: its files, and the threads that serve it."""

import threading
import time
from concurrent.futures import Future
from pathlib import Path

from robot_flywheel.episodes.channels import Channels
from robot_flywheel.errors import FlywheelError, InputError
from robot_flywheel.robot import disk
from robot_flywheel.robot.active_releases import ActiveReleases, ReleasePoller
from robot_flywheel.robot.adapter import Adapter
from robot_flywheel.robot.cache import Cache, Ready
from robot_flywheel.robot.explorer import Explorer
from robot_flywheel.robot.home import Home
from robot_flywheel.robot.periodic import PeriodicWorker, log, why
from robot_flywheel.robot.spool import Spool
from robot_flywheel.robot.trial_listener import TrialListener
from robot_flywheel.store.base import Missing, Store
from robot_flywheel.store.current import CURRENT
from robot_flywheel.store.local import LocalStore

POLL_S = 2.0
PATIENCE_S = 3.0
"""How long the store may keep a robot waiting that has a copy of its own."""
FIRST_DOWNLOAD_S = 600.0
"""The same, for one that has nothing to run."""


def no_production(store: Store) -> InputError:
    return InputError(
        f"{store.locate(CURRENT)} names no production release. "
        "Check the store's path, or run `flywheel status` to see what the cycle needs."
    )


class RobotSession:
    def __init__(
        self,
        store: Store,
        name: str,
        home: Home,
        channels: Channels | None,
        spool_mb: float,
        adapter: Adapter | None,
    ) -> None:
        self._store, self._name, self.home, folder = store, name, home, home.place
        self._stranded = home.others()
        try:
            self.spool = Spool(folder / "spool", spool_mb * 1e6)
        except OSError as error:
            raise InputError(
                f"The robot cannot keep its files in {folder}: {error.strerror}. "
                "Pass Robot a `folder` on its own disk."
            ) from None
        disk.sweep(folder)
        self._cache = Cache(store, folder, channels, adapter)
        self.explorer = Explorer(name, folder / "explored.json")
        self._named: dict[str, Ready] = {}
        self._follower = ReleasePoller(store, self._cache, home)
        self._flushes_asked, self._flushes_done = int(len(self.spool) > 0), 0
        # A thread each, so that a long upload holds up neither a rollback nor a trial.
        self._refresh = PeriodicWorker(
            self._follower.refresh, POLL_S, "The store cannot be read, so the release stays."
        )
        self._courier = PeriodicWorker(
            self._deliver, POLL_S, f"Episodes cannot be delivered, and wait in {folder}."
        )
        self.listener = TrialListener(store, name, self._cache, folder / "trial.json", POLL_S)
        deadline = time.monotonic() + PATIENCE_S
        for chore in (self._refresh, self.listener.chore):
            chore.has_run(deadline - time.monotonic())

    def active_releases(self) -> tuple[ActiveReleases, Ready]:
        """With production. It waits for the store only if there is nothing to run."""
        if self._follower.active_releases.production is None:
            answered = self._refresh.now(FIRST_DOWNLOAD_S)
            if self._follower.active_releases.production is None:
                problem = self._refresh.problem or self._follower.refusal
                if answered and not problem:
                    raise no_production(self._store)
                raise FlywheelError(
                    f"{self._name} has no release to run, and no copy of an earlier one. "
                    f"{problem or 'The store does not answer.'}"
                )
        active_releases = self._follower.active_releases
        if active_releases.production is None:
            raise no_production(self._store)
        return active_releases, active_releases.production

    def level(self, version: str) -> str | None:
        return self._follower.active_releases.current.levels.get(version)

    def named(self, version: str) -> Ready:
        """The store's release of that name or, if the store does not give it, the robot's copy."""
        known = self._named.get(version)
        if not (known and known.can_run) or (known.checkpoint and not known.checkpoint.exists()):
            self._named[version] = self._fetch(version)
        return self._named[version]

    def flush(self, timeout_s: float) -> bool:
        self._flushes_asked += 1
        self._courier.now(timeout_s)
        return len(self.spool) == 0

    def refresh(self, timeout_s: float) -> bool:
        answered = self._refresh.now(timeout_s)
        return answered and not (self._refresh.problem or self._follower.refusal)

    def stop(self, timeout_s: float) -> None:
        deadline = time.monotonic() + timeout_s
        try:
            if len(self.spool) and not self.home.successor and not self.flush(timeout_s):
                left = len(self.spool), self.spool.folder
                log.warning(
                    "%d episodes stay in %s until the robot starts with that folder.", *left
                )
            if self.listener.owes_reply:
                self.listener.chore.now(min(PATIENCE_S, deadline - time.monotonic()))
        finally:
            for chore in (self._courier, self._refresh, self.listener.chore):
                chore.stop(min(PATIENCE_S, deadline - time.monotonic()))
            self._cache.close()

    def _deliver(self) -> None:
        asked = self._flushes_asked
        everything = asked > self._flushes_done
        self.spool.deliver(self._store, self._name, everything, self.home.still_holds)
        self._flushes_done = asked
        while self._stranded:
            _hand_over(self._stranded.pop())

    def _fetch(self, version: str) -> Ready:
        fetched: Future[Ready] = Future()

        def fetch() -> None:
            try:
                fetched.set_result(self._cache.fetch(version, None))
            except Exception as error:  # noqa: BLE001 - it is raised in the caller's thread
                fetched.set_exception(error)

        threading.Thread(target=fetch, name="robot-flywheel", daemon=True).start()
        try:
            return fetched.result(PATIENCE_S)
        except (FlywheelError, OSError) as error:  # a timeout is an OSError
            problem = why(error) if fetched.done() else "The store does not answer."
        try:
            ready = self._cache.kept(version, None)
        except Missing:
            pass
        else:
            log.warning("The robot's own copy of %s is used. %s", version, problem)
            return ready
        try:
            return fetched.result(FIRST_DOWNLOAD_S)
        except TimeoutError:
            raise FlywheelError(f"{version} cannot be fetched. {problem}") from None


def _hand_over(place: Path) -> None:
    """Another project's episodes are not delivered, so put them where their owner can use them."""
    spool, copy = Spool(place / "spool", 0), place / "undelivered"
    if count := len(spool):
        spool.copy_to(LocalStore(copy))
        log.warning(
            "%d episodes of an earlier project are not delivered to this one. `flywheel ingest` "
            "takes them from %s. Delete %s once they are not wanted.",
            *(count, copy, spool.folder),
        )
