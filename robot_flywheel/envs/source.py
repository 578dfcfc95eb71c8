"""Which environment to run, and in which interpreter."""

import os
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from robot_flywheel.errors import InputError

KIND = "gymnasium"
"""What `simulation.cell` begins with."""
COPIES = 8


@dataclass(frozen=True)
class EnvSource:
    """Sources that name the same code are equal, whichever folder they were named from."""

    env: str
    """A registered id, module:function, or file.py:function with the file's full path."""
    expert: str | None
    python: str | None
    """None is the one that runs the flywheel, on whichever machine."""
    files: tuple[tuple[str, str | None], ...]
    """The path and text of each file that it names, or None if that is missing."""
    copies: int
    state: Path | None = field(default=None, compare=False)
    """A project's folder for its log and its last description."""

    @classmethod
    def of(
        cls,
        env: str,
        expert: str | None,
        python: str | None,
        folder: Path,
        copies: int = COPIES,
        state: Path | None = None,
    ) -> Self:
        if expert and not expert.rpartition(":")[0]:
            raise InputError(f"The expert {expert!r} is not module:function or file.py:function.")
        env, expert = in_full(env, folder), expert and in_full(expert, folder)
        places = filter(None, (file_of(env), file_of(expert or "")))
        files = tuple({place: _text(Path(place)) for place in places}.items())
        return cls(env, expert, python and program(python, folder), files, copies, state)

    @property
    def name(self) -> str:
        return Path(self.env).name if file_of(self.env) else self.env

    @property
    def text(self) -> str | None:
        """Of the environment's file, if it has one."""
        return dict(self.files).get(file_of(self.env) or "")

    @property
    def interpreter(self) -> str:
        return self.python or sys.executable

    @property
    def folder(self) -> Path:
        """Where it runs: beside its file, so that the paths in it mean one thing everywhere."""
        folder = Path(file_of(self.env) or "").parent
        return folder if folder.is_dir() else Path()


def file_of(name: str) -> str | None:
    place = name.rpartition(":")[0]
    return place if place.endswith(".py") else None


def in_full(name: str, folder: Path) -> str:
    """With the full path of its file. A module that only `folder` would find is a file too."""
    if name.endswith(".py"):
        raise InputError(f"{name} names no function. Write it as {name}:FUNCTION.")
    place, _, function = name.rpartition(":")
    if file_of(name):
        return f"{(folder / Path(place).expanduser()).resolve()}:{function}"
    if all(part.isidentifier() for part in place.split(".")):
        module = folder.joinpath(*place.split("."))
        for file in (module.with_suffix(".py"), module / "__init__.py"):
            if file.is_file():
                return f"{file.resolve()}:{function}"
    return name


def program(python: str, folder: Path) -> str:
    """Not resolved: a virtual environment's python is a link, and would lose its packages."""
    return os.path.abspath(folder / Path(python).expanduser()) if os.sep in python else python


def _text(file: Path) -> str | None:
    try:
        return file.read_text("utf-8-sig", "replace")
    except OSError:
        return None
