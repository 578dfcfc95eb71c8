"""Following `current.json`: which releases the robot has in hand for its next episode."""

import time
from contextlib import suppress
from typing import NamedTuple

from robot_flywheel.errors import FlywheelError
from robot_flywheel.robot import disk
from robot_flywheel.robot.cache import Cache, Ready
from robot_flywheel.robot.home import CURRENT_COPY, Home
from robot_flywheel.robot.periodic import WarnOnce, log, why
from robot_flywheel.schema import parse_json
from robot_flywheel.store.base import Store
from robot_flywheel.store.current import CURRENT, Current, read_current
from robot_flywheel.store.permit import Permit, read_permit

CANARY_TRUST_S = 300
"""A canary or exploration stops when the store has gone unread so long: it may have been ended."""

_LONGEST_RETRY_S = 300


class ActiveReleases(NamedTuple):
    current: Current = Current()
    production: Ready | None = None
    canary: Ready | None = None
    read_at: float = 0
    permit: Permit = Permit()

    @property
    def trusted_canary(self) -> Ready | None:
        return self.canary if time.monotonic() - self.read_at < CANARY_TRUST_S else None

    @property
    def trusted_permit(self) -> Permit:
        fresh = time.monotonic() - self.read_at < CANARY_TRUST_S
        return self.permit if fresh and not self.current.canary else Permit()


class _Refusal(NamedTuple):
    reason: str
    first_at: float
    retry_at: float


class ReleasePoller:
    def __init__(self, store: Store, cache: Cache, home: Home) -> None:
        self._store, self._cache, self._home = store, cache, home
        self._file = home.place / CURRENT_COPY
        self._refused: dict[tuple[str, str | None], _Refusal] = {}
        self._saved: Current | None = None
        self._warn = WarnOnce()
        self.active_releases = ActiveReleases()
        """Replaced whole, so that an episode never begins on half of a change."""
        self.refusal: str | None = None
        """Why production is not the release that the store names."""
        try:
            current = parse_json(Current, self._file.read_bytes(), str(self._file))
            if version := current.production:
                self.active_releases = ActiveReleases(
                    current, cache.kept(version, current.digests.get(version))
                )
        except FileNotFoundError:
            pass
        except Exception as error:  # noqa: BLE001 - the store may still have a sound copy
            log.warning("The robot's own copy of its release cannot be used. %s", why(error))

    def refresh(self) -> None:
        read_at, before = time.monotonic(), self.active_releases
        current, tag = read_current(self._store)
        if not self._home.still_holds():  # asked second, so that `current` is never another's
            self.active_releases = ActiveReleases()
            return
        if tag is None and before.production:
            raise FlywheelError(
                f"{self._store.locate(CURRENT)} is gone. Check that the store is mounted."
            )
        if current != before.current:  # an ended canary must not wait for a download
            self.active_releases = ActiveReleases(current, before.production)
            self._refused.clear()
        production = self._load(current, current.production)
        if current.production and production is None:
            self.refusal = self._refused[_named(current, current.production)].reason
            return
        self.refusal = None
        if production and production is not before.production:
            log.info("Production runs %s from the next episode.", current.production)
        self.active_releases = self.active_releases._replace(production=production)
        if current != self._saved:
            with suppress(OSError):  # a full disk is reported by the spool
                disk.write(self._file, current.model_dump_json().encode())
                self._saved = current
                self._cache.prune(current.digests.values())
        self.active_releases = ActiveReleases(
            current, production, self._load(current, current.canary), read_at, self._permit()
        )

    def _permit(self) -> Permit:
        try:
            return read_permit(self._store)[0]
        except (FlywheelError, OSError) as error:
            self._warn("permit", f"The robot does not explore. {why(error)}")
            return Permit()

    def _load(self, current: Current, version: str | None) -> Ready | None:
        if version is None:
            return None
        named, now = _named(current, version), time.monotonic()
        if (last := self._refused.get(named)) and now < last.retry_at:
            return None
        try:
            return self._cache.fetch(*named)
        except Exception as error:  # noqa: BLE001 - onnxruntime's errors share no base
            if last is None:
                running = self.active_releases.production
                keeps = f", and {running.manifest.version} keeps running" if running else ""
                log.warning("%s is refused%s. %s", version, keeps, why(error))
            # It may be half copied, so try again, but ever less often: a download can be large.
            first_at = last.first_at if last else now
            retry_at = now + min(now - first_at, _LONGEST_RETRY_S)
            self._refused[named] = _Refusal(why(error), first_at, retry_at)
            return None


def _named(current: Current, version: str) -> tuple[str, str | None]:
    return version, current.digests.get(version)
