"""An external trainer's checkpoint: a folder of any files, named by the digest of their list."""

import hashlib
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO, TypeAlias

from pydantic import Field, field_validator

from robot_flywheel.errors import FlywheelError
from robot_flywheel.schema import Frozen

_BLOCK = 1 << 20


class File(Frozen):
    path: str = Field(description="Within the folder, with `/`.")
    size: int
    digest: str = Field(pattern=r"^[0-9a-f]{64}$", description="SHA-256.")

    @field_validator("path")
    @classmethod
    def _stays_inside(cls, path: str) -> str:
        if {"", ".", ".."} & set(path.split("/")) or "\0" in path:
            raise ValueError("It must be a plain path within the checkpoint")
        return path


class Listing(Frozen):
    format_version: int = 1
    files: tuple[File, ...]


Opener: TypeAlias = Callable[[File], BinaryIO]


def digest_of_stream(stream: BinaryIO, copy: BinaryIO | None = None) -> str:
    """A block at a time, since a checkpoint may not fit in memory."""
    digest = hashlib.sha256()
    while block := stream.read(_BLOCK):
        digest.update(block)
        if copy:
            copy.write(block)
    return digest.hexdigest()


def verify(file: File, source: Opener, where: str, copy: BinaryIO | None = None) -> None:
    with source(file) as stream:
        if digest_of_stream(stream, copy) != file.digest:
            raise FlywheelError(
                f"{file.path} of {where} is not the file that was published: its digest differs. "
                "Restore it from a backup."
            )


def fetch(file: File, source: Opener, where: str, folder: Path) -> None:
    """Leave a verified copy in `folder`. One that is there already is checked, and kept."""
    path = folder / file.path
    staged = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        if path.is_file():
            with path.open("rb") as found:
                if digest_of_stream(found) == file.digest:
                    return
        path.parent.mkdir(parents=True, exist_ok=True)
        with staged.open("wb") as copy:
            verify(file, source, where, copy)
        staged.replace(path)
    except OSError as error:
        raise FlywheelError(
            f"Could not write {path}: {error.strerror}. Mend that and try again."
        ) from error
    finally:
        if staged.exists():
            staged.unlink()
