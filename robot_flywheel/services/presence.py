"""How `flywheel up` tells other commands where its servers are.

The file is believed only while it is locked, and the system unlocks it when `up` ends.
"""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from pydantic import BaseModel

from robot_flywheel.errors import InputError
from robot_flywheel.state.project import Project


class OwnServers(BaseModel, frozen=True):
    """Their addresses. None where a team's server is used instead."""

    prefect: str | None
    mlflow: str | None


@contextmanager
def announced(project: Project, servers: OwnServers) -> Iterator[None]:
    project.scratch.mkdir(exist_ok=True)
    with _file(project).open("a") as file:
        if not _lock(file, fcntl.LOCK_EX):
            raise InputError(f"`flywheel up` is already running for {project.folder}.")
        file.truncate(0)
        file.write(servers.model_dump_json())
        file.flush()
        yield


def running(project: Project) -> OwnServers | None:
    with suppress(FileNotFoundError), _file(project).open() as file:
        if not _lock(file, fcntl.LOCK_SH) and (text := file.read()):
            return OwnServers.model_validate_json(text)
    return None


def _file(project: Project) -> Path:
    return project.scratch / "up.json"


def _lock(file: IO[str], kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
