"""Numbers and times from a table's text. What could be read two ways is refused."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

import numpy as np

from robot_flywheel.episodes.episode import Floats
from robot_flywheel.errors import InputError
from robot_flywheel.sheets.sheet import FLAGS

BLANK = ("", "na", "n/a", "#n/a", "null", "none", "-")
_WORDS = dict.fromkeys(BLANK, np.nan) | {word: float(flag) for word, flag in FLAGS.items()}
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+")
_GROUPED = re.compile(r"[+-]?\d{1,3}([,.'\s])\d{3}(?:\1\d{3})*(?!\1)[.,]\d+")
"""A number with both marks, like 1,250.5, can be read only one way."""
_DATE = re.compile(r"""['"]*\d{4}-\d\d-\d\d""")
_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_UNIX_TIMES = (1e9, 4e9)
"""From 2001 to 2096. No clock that starts with its log gets this far."""


class Cells:
    """The text of some columns, with each row's line for messages."""

    def __init__(self, where: str, lines: Sequence[int], columns: dict[str, list[str]]) -> None:
        self._where, self._lines, self._columns = where, lines, columns

    def are_dates(self, column: str) -> bool:
        return bool(_DATE.match(next(filter(None, self._columns[column]), "")))

    def numbers(self, columns: Sequence[str]) -> dict[str, Floats]:
        """Read together, since any cell that shows the decimal mark settles it for them all."""
        for column in columns:
            if re.search(r"[,'\s\u2212]", "".join(self._columns[column])):
                self._columns[column] = [_ungrouped(cell) for cell in self._columns[column]]
        comma = self._has_decimal_comma(columns)
        return {column: self._numbers(column, comma) for column in columns}

    def dates(self, column: str) -> tuple[Floats, datetime]:
        """Seconds since the first date, and that date."""
        seconds, first = np.full(len(self._lines), np.nan), None
        for row, cell in enumerate(self._columns[column]):
            if cell:
                try:
                    moment = datetime.fromisoformat(cell.strip("'\"").upper())
                    first = first or moment
                    seconds[row] = (moment - first).total_seconds()
                except (ValueError, TypeError):
                    problem = "is not a date like the first. Write 2026-03-01T08:30:00.25+01:00."
                    raise self._error(column, row, problem) from None
        assert first
        return seconds, first

    def _has_decimal_comma(self, columns: Sequence[str]) -> bool:
        joined = {column: "".join(self._columns[column]) for column in columns}
        commas = [
            (column, row)
            for column in columns
            if "," in joined[column]
            for row, cell in enumerate(self._columns[column])
            if "," in cell
        ]
        if commas and (
            any("." in text for text in joined.values())
            or all(_MAYBE_THOUSANDS.fullmatch(self._columns[c][row]) for c, row in commas)
        ):
            problem = "has a comma that may not be a decimal mark. Write numbers like 1234.5."
            raise self._error(*commas[0], problem)
        return bool(commas)

    def _numbers(self, column: str, comma: bool) -> Floats:
        values = np.empty(len(self._lines))
        for row, cell in enumerate(self._columns[column]):
            try:
                values[row] = float(cell.replace(",", ".") if comma else cell)
            except ValueError:
                if cell.casefold() not in _WORDS:
                    problem = (
                        "is not a number like 1234.5 (or, for times, a date like "
                        "2026-03-01T08:30:00Z). Correct it, or leave the column out."
                    )
                    raise self._error(column, row, problem) from None
                values[row] = _WORDS[cell.casefold()]
        return values

    def _error(self, column: str, row: int, problem: str) -> InputError:
        cell, line = self._columns[column][row], self._lines[row]
        return InputError(f"{self._where}, line {line}, column {column}: {cell[:80]!r} {problem}")


def _ungrouped(cell: str) -> str:
    cell = cell.replace("\N{MINUS SIGN}", "-")
    return cell.replace(grouped[1], "") if (grouped := _GROUPED.fullmatch(cell)) else cell


def from_clock(times: Floats, unit: str) -> tuple[Floats, datetime | None]:
    """Seconds, and the moment at which they are 0 if the clock is Unix time."""
    seconds = times / _PER_SECOND[unit]
    first = float(np.fmin.reduce(seconds))
    if _UNIX_TIMES[0] < first < _UNIX_TIMES[1]:
        return seconds - first, datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=first)
    return seconds, None
