"""The questions put to the operator. They go to standard error, and answers may be piped."""

import re
import sys
from collections.abc import Callable
from typing import TypeVar

from robot_flywheel.episodes.outcome_words import OUTCOME_WORDS
from robot_flywheel.errors import InputError
from robot_flywheel.outcomes.incidents import INCIDENTS
from robot_flywheel.progress import console
from robot_flywheel.sheets.sheet import column_key

T = TypeVar("T")

_ABORTED = ("a", "abort", "aborted", "takeover", "recovered", "timeout", "timed_out")
_OUTCOMES = {"s": "success", "f": "failure"} | {
    word: outcome for word, outcome in OUTCOME_WORDS.items() if outcome in ("success", "failure")
}
_INCIDENTS = {word: kind for kind in INCIDENTS for word in (kind, kind[0])}


class Back(Exception):
    """The operator wants to correct their last answers."""


class Stop(Exception):
    """The operator typed `stop`, or the input has ended."""


def ask(question: str, parse: Callable[[str], T]) -> T:
    while True:
        console.print(f"{question} ", end="")
        line = sys.stdin.readline()
        if not (line and sys.stdin.isatty()):
            console.print(line.rstrip())
        text = " ".join(line.split())
        if not line or text.casefold() == "stop":
            raise Stop
        if text.casefold() == "back":
            raise Back
        try:
            return parse(text)
        except InputError as error:
            refuse(error)


def refuse(error: InputError) -> None:
    """A person is asked again. Piped answers after a wrong one would land on other questions."""
    if not sys.stdin.isatty():
        raise InputError(f"{error} The earlier answers are saved.") from None
    console.print(str(error), style="red")


def enter(text: str) -> None:
    if text:
        raise InputError(f"{text[:80]!r} is no answer here. Press Enter, or type back or stop.")


def one_of(known: list[str], text: str) -> str:
    if text and text.casefold() not in known:
        raise InputError(f"{text[:80]!r} is not known. Type one of {', '.join(known)}.")
    return text.casefold()


def outcome(text: str) -> dict[str, str]:
    word = column_key(text)
    if word in _ABORTED:
        return {"outcome": "failure", "note": "aborted" if word.startswith("a") else word}
    if word not in _OUTCOMES:
        raise InputError(f"{text[:80]!r} is not an outcome. Type s, f or a.")
    return {"outcome": _OUTCOMES[word], "note": ""}


def incidents(text: str) -> dict[str, str]:
    words = re.sub(r"near[ -]?miss", "near_miss", text.casefold()).replace(",", " ").split()
    words = [] if words in (["none"], ["no"], ["-"]) else words
    if unknown := [word for word in words if word not in _INCIDENTS]:
        raise InputError(
            f"{unknown[0][:80]!r} is not an incident. Type any of c, n and d with spaces between "
            "them, or nothing."
        )
    marked = {_INCIDENTS[word] for word in words}
    return {kind: "x" * (kind in marked) for kind in INCIDENTS}
