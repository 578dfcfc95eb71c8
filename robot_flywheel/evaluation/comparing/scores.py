"""What a cell says of a trial: a score from 0 to 1."""

import re
import unicodedata
from dataclasses import dataclass
from fnmatch import fnmatchcase

from robot_flywheel.episodes.sheets import Row, column_key
from robot_flywheel.errors import InputError
from robot_flywheel.evaluation.words import succeeded

_NUMBER = re.compile(r"([+-]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][+-]?[0-9]+)?)\s*(%?)")
_NOT_RUN = ("not_started", "not_run", "skipped")
_PLACEHOLDERS = ("", "-", "--", "\N{EM DASH}", "?", "n/a", "#n/a", "na", "nan", "null")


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
        if _NUMBER.fullmatch(text):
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
        number = _NUMBER.fullmatch(text)
        if not number:
            raise row.error(column, f"{text[:80]!r} is not a number. Write it as 0.85 or 85%.")
        share = float(number[1].replace(",", ".")) / (100 if number[2] else self.out_of)
        if not 0 <= share <= 1:
            raise row.error(
                column,
                f"{text[:80]!r} is not between 0 and {'100%' if number[2] else f'{self.out_of:g}'}"
                ". Correct it, or give the top score with --out-of.",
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
