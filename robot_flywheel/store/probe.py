"""Finding out whether a server can hold a project."""

from contextlib import suppress

from robot_flywheel.errors import InputError
from robot_flywheel.store.base import Conflict, Store
from robot_flywheel.store.local import LocalStore

PROBE = ".probe"
_VALUE = b"robot-flywheel tests conditional writes on this object.\n"
_WRONG_TAG = f'"{"0" * 32}"'


def check_conditional_writes(store: Store) -> None:
    """Refuse a server that ignores a write's condition, as the lease would then guard nothing.

    It leaves one small hidden value in a bucket. A sound server refuses every later write to it,
    so a bucket that keeps versions gains none.
    """
    if isinstance(store, LocalStore):
        return
    store.put(PROBE, _VALUE)
    for header, expect in (("If-None-Match", None), ("If-Match", _WRONG_TAG)):
        with suppress(Conflict):
            store.swap(PROBE, _VALUE, expect)
            raise InputError(
                f"The server of {store.locate()} ignores {header} on writes, so two runs could "
                "overwrite each other's work. Use one with conditional writes, or a folder."
            )
