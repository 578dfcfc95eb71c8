"""Which sheets are new, and which of two stands where they disagree. File times play no part.

A sheet stands over those that were read before it, and `ingest` keeps the order of those that it
brings. Any other two that arrive together and disagree are refused, since neither is the later.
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
from robot_flywheel.inbox.deliveries import Delivery, Reading, signature_of
from robot_flywheel.sheets.grids import check_size
from robot_flywheel.store.objects import digest_of
from robot_flywheel.store.receipts import places_of

R = TypeVar("R", bound=Hashable)
Claim = tuple[tuple[object, ...], object]
"""What a row is about, beginning with its name for people, and what it says of that."""


@dataclass
class Sheet(Generic[R]):
    key: str
    data: bytes
    signature: str
    rows: Sequence[R]
    stale: set[R] = field(default_factory=set)
    """Rows that were read before. Taking them again would undo a correction made since."""
    cut_short: set[R] = field(default_factory=set)
    """Rows that it only seemed to hold while it was half copied."""

    @property
    def news(self) -> list[R]:
        return [row for row in self.rows if row not in self.stale]


def new_sheets(
    reading: Reading,
    parse: Callable[[bytes, str], Sequence[R]],
    claim: Callable[[R], Claim],
    stored: Callable[[], set[R]] = set,
) -> list[Sheet[R]]:
    """Those that are new or changed, in the order to take them. `reading` learns of the others.

    `stored` gives the rows that the project has, for a sheet whose last content was not kept.
    """
    store, sheets = reading.project.store, []
    for entry in reading.entries:
        if reading.is_as_read(entry.key, [entry]):
            continue
        with reading.trying(entry.key):
            check_size(entry.size, where := store.locate(entry.key))
            data, last = store.get(entry.key), reading.read.get(entry.key)
            if last and last.content == digest_of(data):
                reading.read[entry.key] = last.but(signature=signature_of([entry]))
                continue
            sheet = Sheet(entry.key, data, signature_of([entry]), parse(data, where))
            if earlier := (last and last.content) or _begun_as(data, reading.read.values()):
                before = reading.project.objects.get(earlier)
                with suppress(InputError):  # the taxonomy may have changed since
                    sheet.stale = set(parse(before, where))
                if last and data.startswith(before):
                    sheet.cut_short = sheet.stale - set(sheet.rows)
            elif last:
                unchanged = last.signature == sheet.signature
                sheet.stale = set(sheet.rows) if unchanged else stored().intersection(sheet.rows)
            sheets.append(sheet)
    places = places_of(store, (one.key for one in sheets if one.key not in reading.read))
    _settle(reading, sheets, places, claim)
    sheets = [one for one in sheets if one.key not in reading.refused]
    sheets.sort(
        key=lambda one: (one.key not in reading.read, places.get(one.key, -1), _counted(one.key))
    )
    return sheets


def mark_read(reading: Reading, sheets: Iterable[Sheet[R]]) -> None:
    for one in sheets:
        content = reading.project.objects.put(one.data)
        reading.read[one.key] = Delivery(
            signature=one.signature, content=content, size=len(one.data)
        )


def _begun_as(data: bytes, read: Iterable[Delivery]) -> str | None:
    """The longest sheet that it begins with: it was moved, or is a later export of the same."""
    digest, done, found = hashlib.sha256(), 0, None
    for size, content in sorted((one.size, one.content or "") for one in read):
        if 0 < size <= len(data):
            digest.update(data[done:size])
            done, found = size, content if digest.hexdigest() == content else found
    return found


def _settle(
    reading: Reading, sheets: list[Sheet[R]], places: dict[str, int], claim: Callable[[R], Claim]
) -> None:
    said: dict[tuple[object, ...], list[tuple[Sheet[R], R]]] = defaultdict(list)
    for sheet in sheets if len(sheets) > 1 else ():
        for about, row in {claim(row)[0]: row for row in sheet.news}.items():
            said[about].append((sheet, row))
    # Version 1 kept no digests, so in a copy of its store every sheet looks changed.
    settled = {key for key, last in reading.read.items() if last.content is None}
    for about, sayers in said.items():
        if len({claim(row)[1] for _, row in sayers}) == 1:
            continue
        for (a, first), (b, second) in combinations(sayers, 2):
            if claim(first)[1] == claim(second)[1] or {a.key, b.key} <= places.keys():
                continue
            if {a.key, b.key} <= settled:
                a.stale.add(first)
                b.stale.add(second)
            elif not {a.key, b.key} & settled:
                for one, other in ((a, b), (b, a)):
                    reading.refused.setdefault(one.key, _disagreement(reading, one, other, about))


def _disagreement(reading: Reading, one: Sheet[R], other: Sheet[R], about: Sequence[object]) -> str:
    locate = reading.project.store.locate
    return (
        f"{locate(one.key)} came together with {locate(other.key)}, and they disagree about "
        f"{about[0]}. Remove the one that is wrong, or move both out of the inbox and "
        "`flywheel ingest` them, the later one last."
    )


def _counted(key: str) -> str:
    """Sorts sitting-2 before sitting-10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), key)
