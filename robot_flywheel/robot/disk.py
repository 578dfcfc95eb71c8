"""The robot's own folder, whose writes must survive a power cut."""

import hashlib
import os
import time
import uuid
from contextlib import suppress
from pathlib import Path

from robot_flywheel.store.base import Store

_PARTIAL = ".partial"
_ABANDONED_S = 3600


def default_folder(store: Store, name: str) -> Path:
    """One for each store and robot."""
    state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state"
    place = hashlib.sha256(store.locate().encode()).hexdigest()[:8]
    return Path(state, "robot-flywheel", f"{name}-{place}")


def write(path: Path, data: bytes) -> None:
    """Whole or not at all, and on the disk when it returns."""
    staged = path.with_name(f".{uuid.uuid4().hex}{_PARTIAL}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with staged.open("wb") as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        staged.replace(path)
    finally:
        staged.unlink(missing_ok=True)
    sync(path.parent)


def sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def sweep(folder: Path) -> None:
    """Remove what a crash left half written. A recent file may be another program's."""
    for path in folder.rglob(f".*{_PARTIAL}"):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > _ABANDONED_S:
                path.unlink()
