"""Which sheets are new, and which one wins where two disagree. File times are not used.

A sheet overrides those that were read before it, and `ingest` records the order of its sheets. Any
other two that arrive together and disagree are refused, since their order is unknown.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import combinations
from typing import Generic, TypeVar

from robot_flywheel.errors import InputError
from robot_flywheel.inbox.deliveries import Delivery, InboxScan, signature_of
from robot_flywheel.sheets.grids import check_size
from robot_flywheel.store.objects import digest_of
from robot_flywheel.store.receipts import places_of

R = TypeVar("R", bound=Hashable)
Claim = tuple[tuple[object, ...], object]
"""A row's subject, starting with a name for messages, and the value that the row gives it."""


@dataclass
class Sheet(Generic[R]):
    key: str
    data: bytes
    signature: str
    rows: Sequence[R]
    stale: set[R] = field(default_factory=set)
    """Rows that were read before. Taking them again would undo a correction made since."""
    truncated: set[R] = field(default_factory=set)
    """Rows that it only seemed to hold while it was half copied."""

    @property
    def news(self) -> list[R]:
        return [row for row in self.rows if row not in self.stale]


def new_sheets(
    scan: InboxScan,
    parse: Callable[[bytes, str], Sequence[R]],
    claim: Callable[[R], Claim],
    stored: Callable[[], set[R]] = set,
) -> list[Sheet[R]]:
    """Those that are new or changed, in the order to take them. `scan` learns of the others.

    `stored` gives the rows that the project has, for a sheet whose last content was not kept.
    """
    store, sheets = scan.project.store, []
    for entry in scan.entries:
        if scan.is_unchanged(entry.key, [entry]):
            continue
        with scan.trying(entry.key):
            check_size(entry.size, where := store.locate(entry.key))
            data, last = store.get(entry.key), scan.read.get(entry.key)
            if last and last.content == digest_of(data):
                scan.read[entry.key] = last.but(signature=signature_of([entry]))
                continue
            sheet = Sheet(entry.key, data, signature_of([entry]), parse(data, where))
            if earlier := (last and last.content) or _earlier_prefix(data, scan.read.values()):
                before = scan.project.objects.get(earlier)
                with suppress(InputError):  # the taxonomy may have changed since
                    sheet.stale = set(parse(before, where))
                if last and data.startswith(before):
                    sheet.truncated = sheet.stale - set(sheet.rows)
            elif last:
                unchanged = last.signature == sheet.signature
                sheet.stale = set(sheet.rows) if unchanged else stored().intersection(sheet.rows)
            sheets.append(sheet)
    places = places_of(store, (one.key for one in sheets if one.key not in scan.read))
    _refuse_conflicts(scan, sheets, places, claim)
    sheets = [one for one in sheets if one.key not in scan.refused]
    sheets.sort(
        key=lambda one: (one.key not in scan.read, places.get(one.key, -1), _natural_order(one.key))
    )
    return sheets


def mark_read(scan: InboxScan, sheets: Iterable[Sheet[R]]) -> None:
    for one in sheets:
        content = scan.project.objects.put(one.data)
        scan.read[one.key] = Delivery(signature=one.signature, content=content, size=len(one.data))


def _earlier_prefix(data: bytes, read: Iterable[Delivery]) -> str | None:
    """The longest sheet that it begins with: it was moved, or is a later export of the same."""
    digest, done, found = hashlib.sha256(), 0, None
    for size, content in sorted((one.size, one.content or "") for one in read):
        if 0 < size <= len(data):
            digest.update(data[done:size])
            done, found = size, content if digest.hexdigest() == content else found
    return found


def _refuse_conflicts(
    scan: InboxScan, sheets: list[Sheet[R]], places: dict[str, int], claim: Callable[[R], Claim]
) -> None:
    said: dict[tuple[object, ...], list[tuple[Sheet[R], R]]] = defaultdict(list)
    for sheet in sheets if len(sheets) > 1 else ():
        for about, row in {claim(row)[0]: row for row in sheet.news}.items():
            said[about].append((sheet, row))
    # Version 1 kept no digests, so in a copy of its store every sheet looks changed.
    settled = {key for key, last in scan.read.items() if last.content is None}
    for about, sources in said.items():
        if len({claim(row)[1] for _, row in sources}) == 1:
            continue
        for (a, first), (b, second) in combinations(sources, 2):
            if claim(first)[1] == claim(second)[1] or {a.key, b.key} <= places.keys():
                continue
            if {a.key, b.key} <= settled:
                a.stale.add(first)
                b.stale.add(second)
            elif not {a.key, b.key} & settled:
                for one, other in ((a, b), (b, a)):
                    scan.refused.setdefault(one.key, _disagreement(scan, one, other, about))


def _disagreement(scan: InboxScan, one: Sheet[R], other: Sheet[R], about: Sequence[object]) -> str:
    locate = scan.project.store.locate
    return (
        f"{locate(one.key)} came together with {locate(other.key)}, and they disagree about "
        f"{about[0]}. Remove the one that is wrong, or move both out of the inbox and "
        "`flywheel ingest` them, the later one last."
    )


def _natural_order(key: str) -> str:
    """Sorts sheet-2 before sheet-10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), key)
