"""The kinds of failure that a user is told about without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches

from robot_flywheel.redact import redacted


class FlywheelError(Exception):
    """Something outside the user's input went wrong. The command exits with status 1."""

    def __init__(self, message: str) -> None:
        super().__init__(redacted(message))


class InputError(FlywheelError):
    """A setting, path or file is wrong. The message names the cause and the mend; status 2."""


class Refused(InputError):
    """What was asked for cannot be done. Nothing has changed, and only who asked needs to know."""


class Unsupported(InputError):
    """The simulator, trainer or policy cannot do this. A stage that meets it is skipped."""


def choices(value: str, valid: Iterable[str]) -> str:
    """The end of a message about a failed look-up: the nearest name, then the valid ones."""
    names = list(valid)
    near = get_close_matches(value, names, n=1)
    hint = f"Did you mean {near[0]!r}? " if near else ""
    more = f" and {len(names) - 20} more" if len(names) > 20 else ""
    return f"{hint}Choose from: {', '.join(names[:20]) or 'nothing'}{more}."
