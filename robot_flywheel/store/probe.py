"""Finding out whether a server can hold a project."""

import uuid
from contextlib import suppress

from robot_flywheel.errors import InputError
from robot_flywheel.store.base import Conflict, Store
from robot_flywheel.store.local import LocalStore

_PROBE = ".probe"


def check_conditional_writes(store: Store) -> None:
    """Refuse a server that ignores a write's condition, as the lease would then guard nothing.

    Call it before the first write. It leaves one small hidden value in a bucket.
    """
    if isinstance(store, LocalStore):
        return
    store.put(_PROBE, _fresh())
    stale = store.read(_PROBE)[1]
    with suppress(Conflict):  # from another probe, which changes the tag just as well
        store.swap(_PROBE, _fresh(), stale)
    for header, expect in (("If-None-Match", None), ("If-Match", stale)):
        with suppress(Conflict):
            store.swap(_PROBE, _fresh(), expect)
            raise InputError(
                f"The server of {store.locate()} ignores {header} on writes, so two runs could "
                "overwrite each other's work. Use one with conditional writes, or a folder."
            )


def _fresh() -> bytes:
    return uuid.uuid4().hex.encode()
