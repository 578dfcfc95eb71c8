"""The order in which sheets were delivered. It is in the store's keys, so a copy keeps it."""

import hashlib
import json
from collections.abc import Iterable

from robot_flywheel.store.base import Missing, Store

RECEIPTS = "receipts"


def put_in_order(store: Store, key: str, data: bytes) -> bool:
    """As `put`. The receipt comes first, so that the sheet is never seen without it."""
    try:
        store.open(key).close()
    except Missing:
        receipt = f"{RECEIPTS}/{len(store.list(RECEIPTS)):08d}-{_mark(key)}.json"
        store.put(receipt, json.dumps({"format_version": 1, "key": key}).encode())
    return store.put(key, data)


def places_of(store: Store, keys: Iterable[str]) -> dict[str, int]:
    """For those that have a receipt. A later delivery has a higher number."""
    marks = {
        entry.key.removesuffix(".json").rpartition("-")[2]: place
        for place, entry in enumerate(store.list(RECEIPTS))
    }
    return {key: marks[_mark(key)] for key in keys if _mark(key) in marks}


def _mark(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()[:16]
