"""What a cell says of a trial: a score from 0 to 1."""

import re
import unicodedata
from dataclasses import dataclass
from decimal import Decimal
from fnmatch import fnmatchcase
from typing import NamedTuple

from robot_flywheel.errors import InputError
from robot_flywheel.outcomes.words import succeeded
from robot_flywheel.sheets.sheet import Row, column_key

_NUMBER = re.compile(r"([+-]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][+-]?[0-9]{1,3})?)\s*(%?)")
FRACTION = re.compile(
    r"'?(\d{1,12})\s*(?:/|(?:out )?of)\s*(\d{1,12})(?:\s*[(=].*%\)?)?", re.IGNORECASE
)
"""20/50, 20 of 50 or 20/50 (40%)."""
_NOT_RUN = ("not_started", "not_run", "skipped")
_PLACEHOLDERS = ("", "-", "--", "\N{EM DASH}", "?", "n/a", "#n/a", "na", "nan", "null")


class Number(NamedTuple):
    value: float
    percent: bool
    last_digit: float
    """0.01 for 0.85."""

    def share(self, top: float) -> float:
        return self.value / (100 if self.percent else top)

    def rounds_from(self, share: float, top: float) -> bool:
        """Whether it is that share, rounded or cut short. A share of 0 or 1 is meant exactly."""
        top = 100 if self.percent else top
        slack = 0 if top == 1 and self.value in (0, 1) else 0.999 * self.last_digit
        return abs(share * top - self.value) <= max(slack, 1e-6 * top)


def number_in(text: str) -> Number | None:
    if not (found := _NUMBER.fullmatch(_plain(text))):
        return None
    exact = Decimal(found[1].replace(",", "."))
    return Number(float(exact), bool(found[2]), 10.0 ** min(int(exact.as_tuple().exponent), 0))


@dataclass(frozen=True)
class Scale:
    successes: tuple[str, ...] = ()
    """The sheet's own words, in which * stands for anything. "" is a blank cell."""
    failures: tuple[str, ...] = ()
    out_of: float = 1.0
    """The number that stands for full success."""

    def __post_init__(self) -> None:
        if not 0 < self.out_of < float("inf"):
            raise InputError(f"--out-of is {self.out_of:g}. Give the top score, above 0.")

    def score(self, row: Row, column: str) -> float | None:
        """None for a trial that was not run, or whose outcome is not known."""
        text = _plain(row.text(column))
        typed = column_key(text)
        for score, words in ((1.0, self.successes), (0.0, self.failures)):
            if any(_matches(text, word) for word in words):
                return score
        if typed in _NOT_RUN:
            return None
        if _NUMBER.fullmatch(text) or FRACTION.fullmatch(text):
            return self.share(row, column)
        try:
            success = succeeded(Row(row.sheet, row.line, {"outcome": text}))
        except InputError:
            raise row.error(
                column,
                f"{text[:80]!r} is not known. Use success, failure, aborted or a number, "
                "or say what it means with --success WORD or --failure WORD.",
            ) from None
        return None if success is None else float(success)

    def share(self, row: Row, column: str) -> float:
        """A number or a percentage, as a share of the top score."""
        text = _plain(row.text(column))
        if (fraction := FRACTION.fullmatch(text)) and 0 < int(fraction[2]) >= int(fraction[1]):
            return int(fraction[1]) / int(fraction[2])
        number = number_in(text)
        if not number:
            raise row.error(column, f"{text[:80]!r} is not a number. Write it as 0.85 or 85%.")
        share, top = number.share(self.out_of), "100%" if number.percent else f"{self.out_of:g}"
        if not 0 <= share <= 1:
            raise row.error(
                column,
                f"{text[:80]!r} is not between 0 and {top}. "
                "Correct it, or give the top score with --out-of.",
            )
        return share


def was_aborted(row: Row, column: str) -> bool:
    typed = column_key(_plain(row.text(column)))
    return typed in ("aborted", "abort") or bool(row.flag("aborted"))


def is_placeholder(text: str) -> bool:
    """Whether a cell is blank, or holds what people and programs write for blank."""
    return text.casefold() in _PLACEHOLDERS


def _plain(text: str) -> str:
    """Without full-width characters, or a full stop after a word."""
    return re.sub(r"(?<=[^\W\d])\.$", "", unicodedata.normalize("NFKC", text))


def _matches(text: str, word: str) -> bool:
    return fnmatchcase(column_key(text), column_key(_plain(word))) if text else not word
