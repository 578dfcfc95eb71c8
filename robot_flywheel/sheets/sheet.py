"""Reading and writing spreadsheets, tolerant of how people type and save them."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

from robot_flywheel.errors import InputError, choices
from robot_flywheel.sheets.grids import Record, grids

T = TypeVar("T")

_HEADER_WITHIN = 200
"""How many filled rows are searched for the header."""

_YES = ("yes", "y", "true", "t", "1", "x", "✓", "✔")
_NO = ("no", "n", "false", "f", "0")
FLAGS = dict.fromkeys(_YES, True) | dict.fromkeys(_NO, False)


# Exactly three zeros are left out: 1.000 is one in some countries and a thousand in others.
_WHOLE = re.compile(r"([+-]?[0-9]{1,18})(?:[.,](?!000$)0+)?")
# Text that already starts with the guarding apostrophe gets another, so reading undoes writing.
_FORMULA = re.compile(r"['\s]*[=+\-@]")


class NoHeader(InputError):
    """No row holds all the required columns, so this may be another kind of sheet."""


def column_key(text: str) -> str:
    """`" Failure-Mode "` is `"failure_mode"`."""
    return re.sub(r"[\s_-]+", "_", text.strip().casefold())


@dataclass(frozen=True)
class Row:
    sheet: str
    line: int
    """Where it starts in the file, counting from 1."""
    cells: Mapping[str, str]

    def text(self, column: str) -> str:
        """Empty if the cell is blank or the column absent."""
        return self.cells.get(column_key(column), "")

    def choice(self, column: str, options: Mapping[str, T]) -> T | None:
        """The option that the cell names, whatever its case, spaces and hyphens; None if blank."""
        text = self.text(column)
        if not text:
            return None
        if text in options:
            return options[text]
        whole = _WHOLE.fullmatch(text)
        typed = column_key(whole[1] if whole else text)
        for word, value in options.items():
            if column_key(word) == typed:
                return value
        raise self.error(column, f"{text[:80]!r} is not known. {choices(typed[:80], options)}")

    def flag(self, column: str) -> bool | None:
        return self.choice(column, FLAGS)

    def integer(self, column: str) -> int | None:
        text = self.text(column)
        if not text:
            return None
        if whole := _WHOLE.fullmatch(text):
            return int(whole[1])
        raise self.error(column, f"{text[:80]!r} is not a whole number. Use digits only, as in 12.")

    def error(self, column: str, problem: str) -> InputError:
        return InputError(f"{self.sheet}, line {self.line}, column {column}: {problem}")


@dataclass(frozen=True)
class Sheet:
    name: str
    columns: tuple[str, ...]
    rows: list[Row]


def read_sheet(data: bytes, name: str, required: Sequence[str]) -> Sheet:
    """Read CSV, TSV or xlsx, from the first row that holds all the `required` columns.

    That row also settles the separator or the worksheet, so neither is guessed.
    """
    wanted = {column_key(column) for column in required}
    nearest: list[str] = []
    for attempt, grid in enumerate(grids(data, name)):
        records = (record for record in grid if any(record.cells))
        first = islice(records, _HEADER_WITHIN)
        for record in _while_sound(first) if attempt else first:
            header = [column_key(cell) for cell in record.cells]
            if wanted <= set(header):
                return _sheet(name, record.line, header, records)
            found = [key for key in header if key]
            nearest = max(nearest, found, key=lambda keys: (len(wanted & set(keys)), len(keys)))
    raise NoHeader(
        f"{name} has no header row with the columns {', '.join(required)}. "
        f"Found: {', '.join(nearest)[:300] or 'nothing'}. Add or rename the columns."
    )


def write_sheet(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> bytes:
    """CSV with the byte order mark that Excel needs. None, or a missing key, is a blank cell."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(_guard(column) for column in columns)
    writer.writerows([_guard(row.get(column)) for column in columns] for row in rows)
    return text.getvalue().encode("utf-8-sig")


def _while_sound(records: Iterator[Record]) -> Iterator[Record]:
    """Under a less likely separator, sound quoting can look broken."""
    with suppress(InputError):
        yield from records


def _sheet(name: str, header_line: int, header: list[str], records: Iterator[Record]) -> Sheet:
    columns = tuple(key for key in header if key)
    seen: set[str] = set()
    for key in columns:
        if key in seen:
            raise InputError(
                f"{name}, line {header_line}: two columns are called {key!r}. Rename or remove one."
            )
        seen.add(key)
    width = header.index(columns[-1]) + 1
    rows = []
    for line, cells in records:
        if extra := [cell for cell in cells[width:] if cell]:
            raise InputError(
                f"{name}, line {line}: {extra[0][:80]!r} lies beyond the last column, "
                f"{columns[-1]}. Name its column, or put quotes around text that holds a separator."
            )
        named = {key: _unguard(cell) for key, cell in zip(header, cells, strict=False) if key}
        repeats_header = all(column_key(named.get(key, "")) == key for key in columns)
        if any(named.values()) and not repeats_header:
            rows.append(Row(name, line, named))
    return Sheet(name, columns, rows)


def _guard(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def _unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
