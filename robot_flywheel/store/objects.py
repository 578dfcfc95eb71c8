"""Immutable objects, named by their content."""

import hashlib

from robot_flywheel.errors import FlywheelError
from robot_flywheel.store.base import Store


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


class Objects:
    def __init__(self, store: Store) -> None:
        self.store = store

    def put(self, data: bytes) -> str:
        digest = digest_of(data)
        self.store.put(_key(digest), data)
        return digest

    def get(self, digest: str) -> bytes:
        data = self.store.get(_key(digest))
        if digest_of(data) != digest:
            raise FlywheelError(
                f"{self.store.locate(_key(digest))} no longer matches its digest. "
                "Restore it from a backup."
            )
        return data


def _key(digest: str) -> str:
    return f"objects/{digest[:2]}/{digest}"
