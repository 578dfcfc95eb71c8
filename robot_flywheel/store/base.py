"""The store protocol. Keys are relative and use `/`, whatever holds them."""

from typing import BinaryIO, NamedTuple, Protocol

from robot_flywheel.errors import FlywheelError, InputError


class Missing(FlywheelError):
    """Nothing is stored under the key."""


class Conflict(FlywheelError):
    """The key changed since it was read."""


class Entry(NamedTuple):
    key: str
    size: int
    stamp: str
    """Changes whenever the content does."""
    modified: float = 0.0
    """Seconds since the epoch."""


class Store(Protocol):
    """Every write is atomic: a reader sees the whole value or none of it."""

    def locate(self, key: str = "") -> str:
        """The path or URL that a person would type to reach `key`."""

    def get(self, key: str) -> bytes:
        """The value, or `Missing`."""

    def open(self, key: str) -> BinaryIO:
        """The value as a seekable stream, for files too large to read whole, or `Missing`."""

    def put(self, key: str, data: bytes | BinaryIO) -> bool:
        """Write only if the key is absent. Returns whether it wrote."""

    def list(self, prefix: str = "") -> list[Entry]:
        """Every key below the folder `prefix`, sorted."""

    def read(self, key: str) -> tuple[bytes, str]:
        """The value and the tag that `swap` expects, or `Missing`."""

    def swap(self, key: str, data: bytes, expect: str | None) -> str:
        """Replace the value if its tag is still `expect` (None: absent), or raise `Conflict`.

        Returns the new tag.
        """


def checked(key: str) -> str:
    """Keys come from users' metadata too, so none may point outside its store."""
    if key.startswith("/") or ".." in key.split("/") or "\0" in key:
        raise InputError(f"The path {key!r} points outside its folder. Use a relative path.")
    return key
