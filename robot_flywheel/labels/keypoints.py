"""Points on an episode's first frame, as they are typed in a sheet."""

import re
from collections.abc import Iterable, Iterator

from robot_flywheel.labels.label import Keypoint
from robot_flywheel.sheets.sheet import Row

COLUMN = "keypoints"
WANTED_COLUMN = "keypoints_wanted"

_BEFORE_A_NAME = re.compile(r"[;|\r\n](?=\W{0,9}[^\W\d])")
_AXES = re.compile(r"""\bx["']? ?[=:]([^a-z]{1,40})\by["']? ?[=:]""", re.IGNORECASE)
_PUNCTUATION = re.compile(r"""(?:(?<=[0-9]) ?px\b|[\s()\[\]{}:=@|;"'])+""")
_NAME = re.compile(r"([^\W\d][\w/-]*(?: [^\W\d][\w/-]*)*)[ ,]+")
_PLAIN = r"(-?[0-9]{1,6}(?:\.[0-9]{1,17})?)"
# Three digits after a comma may be thousands.
_DECIMAL = r"(-?[0-9]{1,6}(?:(?:\.|,(?![0-9]{3}\b))[0-9]{1,17})?)"
_END = r"(?![ ,.]*-?[0-9]|\w)"
# The commas of `41,5 30,5` are decimal, and that of `41,30` parts two numbers.
_POSITIONS = (
    re.compile(f"{_DECIMAL}(?: ?, | ,?){_DECIMAL}{_END}"),
    re.compile(f"{_PLAIN},{_PLAIN}{_END}"),
)


def keypoints_cell(points: Iterable[Keypoint]) -> str:
    """As in `top 41.5 30; foot 43 58`."""
    return "; ".join(f"{name} {round(x, 2):g} {round(y, 2):g}" for name, x, y in points)


def typed_keypoints(row: Row) -> Iterator[Keypoint]:
    """The points in a row's cell, with their names as typed."""
    for part in _BEFORE_A_NAME.split(_AXES.sub(r" \1 ", row.text(COLUMN))):
        text = _PUNCTUATION.sub(" ", part)
        while text := text.strip(" ,."):
            name = _NAME.match(text)
            found = (form.match(text, name.end()) for form in _POSITIONS) if name else ()
            position = next(filter(None, found), None)
            if not (name and position):
                raise row.error(
                    COLUMN,
                    f"{text[:80]!r} is not a name and two numbers. Write NAME X Y, with ; between "
                    "several, as in `top 41.5 30; foot 43 58`. Leave out a point that is hidden.",
                )
            x, y = (float(number.replace(",", ".")) for number in position.groups())
            yield Keypoint(name[1], x, y)
            text = text[position.end() :]
