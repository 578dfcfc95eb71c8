"""A project: a folder with `flywheel.yaml`, and the store that it names."""

import hashlib
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from robot_flywheel.config.settings import SETTINGS_FILE, Settings
from robot_flywheel.errors import InputError
from robot_flywheel.schema import parse_json, parse_yaml
from robot_flywheel.state.record import RECORD, Cycle, Record
from robot_flywheel.store.base import Missing
from robot_flywheel.store.objects import Objects
from robot_flywheel.store.url import open_store


@lru_cache(maxsize=8)
def _settings_in(text: bytes, where: str) -> Settings:
    """One `advance` opens its project several times."""
    return parse_yaml(Settings, text, where)


class Project:
    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).expanduser().resolve()
        file = self.folder / SETTINGS_FILE
        if not file.is_file():
            raise InputError(
                f"{self.folder} has no {SETTINGS_FILE}. Pass --project DIR, or start a project "
                "with `flywheel init`."
            )
        self.settings = _settings_in(file.read_bytes(), str(file))
        self.store = open_store(self.settings.store, self.folder, probe=True)
        self.objects = Objects(self.store)

    @property
    def scratch(self) -> Path:
        """For local servers' files. The project loses nothing of its own without them."""
        return self.folder / ".flywheel"

    @property
    def has_simulated_site(self) -> bool:
        """The demo keeps this folder in a project. It is looked for, and never opened."""
        return (self.folder / "stand-in").is_dir()

    def record(self) -> Record:
        return self.read_record()[0]

    def read_record(self) -> tuple[Record, str]:
        """With its tag for `swap`."""
        try:
            data, tag = self.store.read(RECORD)
        except Missing:
            raise InputError(
                f"{self.store.locate(RECORD)} does not exist. Check `store` in {SETTINGS_FILE}; "
                "to move a store, copy all of it."
            ) from None
        return parse_json(Record, data, self.store.locate(RECORD)), tag

    def settings_of(self, cycle: Cycle) -> Settings:
        where = f"The settings of cycle {cycle.number}"
        return parse_json(Settings, self.objects.get(cycle.settings), where)


def fingerprint(parts: Iterable[object]) -> str:
    """Short, and for noticing a change only."""
    return hashlib.sha256(repr(list(parts)).encode()).hexdigest()[:16]
