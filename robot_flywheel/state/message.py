"""What a stage says. Programs read its code, and nothing ever parses its sentences."""

from collections.abc import Mapping
from typing import Literal, Protocol, TypeAlias

Code: TypeAlias = Literal[
    # It did its work.
    "completed",
    "adopted",
    "not adopted",
    "no failures",
    "promoted",
    "kept",
    # It did not run, or had nothing to work on.
    "disabled",
    "unsupported",
    "not needed",
    "not reached",
    "cut short",
    "no data",
    "retry",
    "overdue",
    # It is waiting.
    "needs episodes",
    "needs demonstrations",
    "needs labels",
    "needs corrections",
    "needs expert",
    "needs recalibration",
    "needs trials",
    "needs canary",
    "needs review",
    "needs approval",
    # Training gave nothing to use.
    "training failed",
    "data missing",
    "no yield",
    "label drift",
    # What a check found.
    "passed",
    "adapted",
    "better",
    "undecided",
    "futile",
    "handed over",
    "worse",
    "too low",
    "limits broken",
    "vetoed",
    # What the owner decided.
    "approved",
    "overridden",
    "closed",
]
"""Why a stage ended, or is waiting, as it did."""


class Message(Protocol):
    """The part of a result, fresh or stored, that is for people."""

    @property
    def summary(self) -> str: ...
    @property
    def action(self) -> str: ...
    @property
    def warnings(self) -> Mapping[str, str]: ...
    @property
    def details(self) -> Mapping[str, str]: ...


def one_line(message: Message) -> str:
    """What happened, the figure, and what to do."""
    return f"{in_the_past(message.summary)} {message.action}".strip()


def findings(message: Message) -> list[str]:
    """All that it found, without the action, which goes out of date."""
    return [in_the_past(message.summary), *message.warnings.values(), *message.details.values()]


def in_the_past(summary: str) -> str:
    """A stage spoke as it ran, and production may have changed since."""
    return summary.replace(" is now in production", " went into production").replace(
        " stays in production", " stayed in production"
    )
