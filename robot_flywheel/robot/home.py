"""The part of a robot's folder that belongs to one project.

The first project has the folder itself, and each later one a folder in `projects/`. Nothing is
moved, so a project that comes back finds its releases and its undelivered episodes.
"""

import threading
import uuid
from contextlib import suppress
from pathlib import Path

from robot_flywheel.errors import InputError
from robot_flywheel.robot import disk
from robot_flywheel.robot.periodic import WarnOnce, log
from robot_flywheel.robot.release import MANIFEST, Manifest
from robot_flywheel.schema import Frozen, parse_json
from robot_flywheel.store import folders
from robot_flywheel.store.base import Missing, Store
from robot_flywheel.store.current import Current
from robot_flywheel.store.project_file import PROJECT_FILE, ProjectFile
from robot_flywheel.store.selection import M, read_or_blank

_PROJECT, _LATEST = "project.json", "latest.json"
CURRENT_COPY = "current.json"


class _Latest(Frozen):
    format_version: int = 1
    place: str = "."


class Home:
    """By default, that of the project that the store held last."""

    def __init__(
        self, store: Store, folder: Path, warn: WarnOnce, place: Path | None = None
    ) -> None:
        self._store, self._folder, self._warn = store, folder, warn
        self.place = place or folder / _saved(_Latest, folder / _LATEST).place
        self.project = _saved(ProjectFile, self.place / _PROJECT)
        """As it was last read, so that the limits hold while the store is away."""
        self.successor: Path | None = None
        """Once the store holds another project, the place for that one."""
        self._changing = threading.Lock()

    def others(self) -> list[Path]:
        places = [self._folder, *sorted(self._folder.glob("projects/*"))]
        return [place for place in places if place != self.place]

    def still_holds(self) -> bool:
        """Look at the store. It takes evidence to say no: a store that is away gives none."""
        try:
            found, _ = read_or_blank(self._store, PROJECT_FILE, ProjectFile)
        except InputError as error:  # a rollback must still get through
            self._warn("project file", f"The action limits stay as they were. {error}")
            found = ProjectFile()
        if self._is_of(self.place, found) is False:
            known = next((place for place in self.others() if self._is_of(place, found)), None)
            self._leave(known or self._folder / "projects" / uuid.uuid4().hex[:8])
        elif found.id and found != self.project:
            self.project = found
            _save(found, self.place / _PROJECT)
        return self.successor is None

    def _is_of(self, place: Path, found: ProjectFile) -> bool | None:
        """Whether that place is of the store's project, or None if nothing shows it."""
        own = self.project if place == self.place else _saved(ProjectFile, place / _PROJECT)
        if own.id and found.id:
            return own.id == found.id
        # One side has no id, but a project never changes or removes a release.
        current = _saved(Current, place / CURRENT_COPY)
        if (digest := current.digests.get(current.production or "")) is None:
            return None
        key = f"{folders.RELEASES}/{current.production}/{MANIFEST}"
        try:
            return parse_json(Manifest, self._store.get(key), key).digest == digest
        except Missing:
            return False if found.id else None
        except InputError:
            return None

    def _leave(self, successor: Path) -> None:
        with self._changing:
            if self.successor is None:
                log.warning(
                    "%s holds another project now. The earlier one's releases are no longer run.",
                    self._store.locate(),
                )
                place = str(successor.relative_to(self._folder))
                _save(_Latest(place=place), self._folder / _LATEST)
                self.successor = successor


def _saved(model: type[M], file: Path) -> M:
    with suppress(OSError, InputError):
        return parse_json(model, file.read_bytes(), str(file))
    return model()


def _save(value: Frozen, file: Path) -> None:
    with suppress(OSError):  # a full disk is reported by the spool
        disk.write(file, value.model_dump_json().encode())
