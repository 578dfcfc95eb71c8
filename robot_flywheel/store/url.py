"""From the one setting that names a store to the store."""

from pathlib import Path

from robot_flywheel.errors import InputError
from robot_flywheel.store.base import Store
from robot_flywheel.store.local import LocalStore


def open_store(url: str | Path, relative_to: Path = Path()) -> Store:
    if "://" in str(url):
        raise InputError(f"The store {url!r} is not a folder.")
    return LocalStore(relative_to / Path(url).expanduser())
