"""Which environment to run, and in which interpreter."""

import sys
from pathlib import Path
from typing import NamedTuple, Self

from robot_flywheel.errors import InputError

KIND = "gymnasium"
"""What `simulation.cell` begins with."""
COPIES = 8


class EnvSource(NamedTuple):
    env: str
    """A registered id, module:function or file.py:function."""
    expert: str | None
    python: str | None
    """None is the one that runs the flywheel, on whichever machine."""
    folder: Path
    files: tuple[tuple[str, str], ...]
    """The path and text of each file that it names."""
    copies: int

    @classmethod
    def of(
        cls, env: str, expert: str | None, python: str | None, folder: Path, copies: int = COPIES
    ) -> Self:
        if expert and not expert.rpartition(":")[0]:
            raise InputError(f"The expert {expert!r} is not module:function or file.py:function.")
        files = {}
        for name in filter(None, (env, expert)):
            if name.endswith(".py"):
                raise InputError(f"{name} names no function. Write it as {name}:FUNCTION.")
            if place := file_of(name):
                if not (file := (folder / place).resolve()).is_file():
                    raise InputError(f"{file} does not exist. Check the path.")
                files[place] = file.read_text("utf-8-sig")
        return cls(env, expert, python, folder.resolve(), tuple(files.items()), copies)

    @property
    def interpreter(self) -> str:
        return str(Path(self.python).expanduser()) if self.python else sys.executable


def file_of(name: str) -> str | None:
    place = name.rpartition(":")[0]
    return place if place.endswith(".py") else None
