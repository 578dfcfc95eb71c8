"""The robot's end of `flywheel trial`."""

import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from robot_flywheel.errors import InputError
from robot_flywheel.robot import disk
from robot_flywheel.robot.cache import Cache, Ready
from robot_flywheel.robot.periodic import PeriodicWorker, log, why
from robot_flywheel.schema import Frozen, parse_json
from robot_flywheel.store.base import Missing, Store
from robot_flywheel.store.selection import (
    BEAT_S,
    Reply,
    Selection,
    Trial,
    read_or_blank,
    reply_key,
    selection_key,
)

LAPSE_S = 4.0
"""A selection that is not renewed within this belongs to a walk that has died."""
_LONGEST_LOAD_S = 120


class _Memory(Frozen):
    """Kept across restarts, so that a trial that crashed the program is not run twice."""

    format_version: int = 1
    taken: str = ""
    lapsed: Selection | None = None


class TrialListener:
    def __init__(self, store: Store, robot: str, cache: Cache, file: Path, every_s: float) -> None:
        self._store, self._robot, self._cache, self._file = store, robot, cache, file
        self._memory = _Memory()
        with suppress(OSError, InputError):
            self._memory = parse_json(_Memory, file.read_bytes(), str(file))
        self._seen = Selection()
        self._loading = False
        self._loaded: tuple[str, Mapping[str, Ready] | None] = ("", None)
        self._told = ""
        self.chore = PeriodicWorker(self._look, every_s, "A trial cannot be selected for now.")

    @property
    def owes_reply(self) -> bool:
        return self._memory.taken != self._told

    def take(self) -> tuple[Trial, Ready] | None:
        """The selected trial, if its walk renews it after this call. No clocks are compared."""
        if not self._open(self._seen):
            return None
        began = time.monotonic()
        deadline, first = began + LAPSE_S, None
        while (left := deadline - time.monotonic()) > 0:
            if not self.chore.now(left):
                if self._loading and time.monotonic() - began < _LONGEST_LOAD_S:
                    deadline, first = time.monotonic() + LAPSE_S, None
                continue
            seen, (token, arms) = self._seen, self._loaded
            if self.chore.problem is None:
                if not (trial := self._open(seen)):
                    return None
                if first and seen != first and token == trial.token:
                    return self._start(trial, arms[trial.code]) if arms else None
                first = first or seen
            time.sleep(BEAT_S / 4)
        log.warning("A trial was selected, but its walk has gone silent. It is not run.")
        self._remember(lapsed=self._seen)
        return None

    def _open(self, selection: Selection) -> Trial | None:
        trial, memory = selection.trial, self._memory
        spent = trial is None or trial.token == memory.taken or selection == memory.lapsed
        return None if spent else trial

    def _start(self, trial: Trial, release: Ready) -> tuple[Trial, Ready]:
        self._remember(taken=trial.token)
        self.chore.now()
        return trial, release

    def _remember(self, **changes: object) -> None:
        self._memory = self._memory.but(**changes)
        with suppress(OSError):  # a full disk is reported by the spool
            disk.write(self._file, self._memory.model_dump_json().encode())

    def _look(self) -> None:
        before = self._seen
        self._seen, tag = read_or_blank(self._store, selection_key(self._robot), Selection)
        if tag and (taken := self._memory.taken) != self._told:  # no tag: perhaps not mounted
            self._reply(Reply(token=taken, state="started"))
            self._told = taken
        trial = self._open(self._seen)
        alive = before.trial == trial and before.beat != self._seen.beat
        if trial and alive and self._loaded[0] != trial.token:
            arms = self._load(trial)
            self._reply(Reply(token=trial.token, state="ready" if arms else "refused"))
            self._loaded = trial.token, arms

    def _load(self, trial: Trial) -> dict[str, Ready] | None:
        self._loading = True
        try:
            return {
                code: self._cache.fetch(arm.version, arm.digest) for code, arm in trial.arms.items()
            }
        except Exception as error:  # noqa: BLE001 - the walk must hear of it, whatever it is
            log.warning("A release on trial is refused. %s", why(error))
            return None
        finally:
            self._loading = False

    def _reply(self, reply: Reply) -> None:
        key, tag = reply_key(self._robot), None
        with suppress(Missing):
            _, tag = self._store.read(key)
        self._store.swap(key, reply.model_dump_json().encode(), tag)
