"""The one expiring lease that guards a project's record.

The lease is part of the record, and the record is only ever replaced by compare-and-swap. So a
holder that stalls, and wakes after another has taken over, finds that its next write fails.
"""

import os
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from robot_flywheel.errors import FlywheelError
from robot_flywheel.state.project import Project
from robot_flywheel.state.record import RECORD, Holder, Record
from robot_flywheel.store.base import Conflict

TERM = timedelta(minutes=2)
"""It is renewed every third of this."""


class Busy(FlywheelError):
    """Another process is working on the project."""


class LeaseLost(FlywheelError):
    """Another process took over."""


class Lease:
    def __init__(self, project: Project, seize: bool = False) -> None:
        self.project = project
        self._token, self._lock = uuid.uuid4().hex, threading.Lock()
        self.record, self._tag = project.read_record()
        if (holder := self.record.lease) and is_live(holder) and not seize:
            raise Busy(f"Process {holder.pid} on {holder.host} is working on this project.")
        self.abandoned_by = None if seize else holder
        """A holder that died or stalled, and so could tell nobody."""
        try:
            self.commit(self.record)
        except LeaseLost:
            raise Busy("Another process has just begun to work on this project.") from None

    def commit(self, record: Record | None = None, release: bool = False) -> None:
        """Replace the record and renew the lease. With no record, only renew."""
        holder = Holder(
            token=self._token,
            host=socket.gethostname(),
            pid=os.getpid(),
            expires_at=datetime.now(UTC) + TERM,
        )
        with self._lock:
            record = (record or self.record).but(lease=None if release else holder)
            try:
                data = record.model_dump_json(indent=1).encode()
                self._tag = self.project.store.swap(RECORD, data, self._tag)
            except Conflict:
                raise LeaseLost(
                    "Another process took over this project, to cancel or roll back or because "
                    "this one had stalled. "
                    "Its unfinished step was dropped, and nothing stored was changed."
                ) from None
            self.record = record


def is_live(holder: Holder) -> bool:
    """A holder that died on this machine need not be waited for."""
    if holder.expires_at <= datetime.now(UTC):
        return False
    if holder.host == socket.gethostname():
        try:
            os.kill(holder.pid, 0)
        except ProcessLookupError:
            return False
        except PermissionError:
            pass
    return True


def _acquired(project: Project, patience: timedelta, seize: bool) -> Lease:
    give_up = datetime.now(UTC) + patience
    while datetime.now(UTC) < give_up:
        with suppress(Busy):
            return Lease(project, seize)
        time.sleep(2)
    return Lease(project, seize)


_held: dict[tuple[Path, int], Lease] = {}


@contextmanager
def hold(
    folder: str | Path, patience: timedelta = timedelta(), seize: bool = False
) -> Iterator[Lease]:
    """Hold the lease, which whatever the holder calls on its own thread shares.

    `seize` takes it from a live holder, for a decision that cannot wait for training to end.
    """
    key = Path(folder).expanduser().resolve(), threading.get_ident()
    if key in _held:
        yield _held[key]
        return
    lease, finished = _acquired(Project(folder), patience, seize), threading.Event()

    def renew() -> None:
        while not finished.wait(TERM.total_seconds() / 3):
            with suppress(FlywheelError):  # the holder's next commit meets the same error
                lease.commit()

    renewer = threading.Thread(target=renew, daemon=True)
    renewer.start()
    _held[key] = lease
    try:
        yield lease
    finally:
        del _held[key]
        finished.set()
        renewer.join()
        with suppress(FlywheelError):  # then it expires
            lease.commit(release=True)
