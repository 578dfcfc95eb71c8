"""Which episodes the line's results belong to."""

import re
from collections import defaultdict
from collections.abc import Iterable
from datetime import timedelta
from functools import cached_property, lru_cache
from itertools import combinations
from posixpath import splitext
from typing import Literal, NamedTuple, TypeAlias
from unicodedata import normalize

import pandas as pd

from robot_flywheel.outcomes.incidents import Incidents
from robot_flywheel.outcomes.line_results import LineResult
from robot_flywheel.outcomes.success import whole_attempts
from robot_flywheel.outcomes.timing import Span, Timetable

_REMEMBERED = 1 << 16
_NUMBER = re.compile(r"0*([0-9]+)(?:[.,]0{1,2})?")

_SUFFIX = re.compile(r"-[0-9a-f]{8}(?=/|$|\.\w+$)")

LeftOut: TypeAlias = Literal["no episode", "several episodes", "no attempt"]


class Joined(NamedTuple):
    success: dict[str, bool]
    """By episode id."""
    incidents: dict[str, Incidents]
    """By episode id, for those whose sheet records any kind."""
    left_out: dict[LineResult, LeftOut]
    """The results that count for nothing, each with what it fits."""
    fits: list[str | None]
    """For each result, its episode if it has one."""


class Matcher:
    """Finds a result's episodes in the catalogue: by id, by name or by time."""

    def __init__(self, table: pd.DataFrame) -> None:
        self.purposes: dict[str, str] = table["purpose"].to_dict()
        # A withdrawn episode keeps its results, unless a mended copy has taken its place.
        live = table["purpose"].ne("withdrawn")
        replaced = ~live & live.groupby([table["recording"], table["name"]]).transform("any")
        self._table = table[~replaced]
        self._by_name = _NameIndex(self._table)

    @cached_property
    def _timetable(self) -> Timetable:
        return _timetable(self._table)

    def __call__(self, result: LineResult) -> list[str]:
        key = (_plain(result.episode), _plain(result.robot), _folder(result.recording))
        if key[0] in self.purposes:
            return [key[0]]
        if result.time and not result.episode:
            return self._timetable.at(key[1], result.time)
        named = self._by_name.find(*key)
        if result.time and len(named) > 1:
            named = [
                one for one in self._timetable.at(key[1], result.time) if one in named
            ] or named
        production = [one for one in named if self.purposes[one] in ("production", "exploration")]
        withdrawn = [one for one in named if self.purposes[one] == "withdrawn"]
        if result.matched in withdrawn:
            return [*production, str(result.matched)]
        # Every recording counts from 0, so a bare number is the line's, and may come before it.
        bare = key[0].isdecimal() and not (key[2] or result.time)
        others = [] if bare else [one for one in named if one not in withdrawn]
        return production or others or ([] if bare else withdrawn[:1])


def join_results(results: Iterable[LineResult], table: pd.DataFrame) -> Joined:
    """`results` are oldest first."""
    matcher = Matcher(table)
    attempts = set(table.index[whole_attempts(table) & table["purpose"].ne("demonstration")])
    latest: dict[str, bool | None] = {}
    incidents: dict[str, Incidents] = {}
    left_out: dict[LineResult, LeftOut] = {}
    fits: list[str | None] = []
    for result in results:
        matches = matcher(result)
        fits.append(matches[0] if len(matches) == 1 else result.matched)
        if len(matches) > 1 and (pin := result.matched) in matches:
            if pin not in latest and matcher.purposes[pin] != "withdrawn":
                matches = [pin]
            elif result.sheet and latest.get(pin, result.success) != result.success:
                latest[pin] = None  # it corrected this episode, or came before the other
        if len(matches) != 1:
            left_out[result] = "several episodes" if matches else "no episode"
        elif matcher.purposes[episode := matches[0]] == "withdrawn":
            continue
        elif episode not in attempts and matcher.purposes[episode] != "correction":
            left_out[result] = "no attempt"
        else:
            latest[episode] = result.success
            marked = Incidents(result.collision, result.near_miss, result.damage)
            if marked != Incidents():
                incidents[episode] = marked.over(incidents.get(episode, marked))
    known = {episode: good for episode, good in latest.items() if good is not None}
    return Joined(known, incidents, left_out, fits)


def as_named(key: str) -> str:
    """Without the digest that `ingest` adds to a name."""
    return _SUFFIX.sub("", key)


def recordings_named(name: str, roots: Iterable[str]) -> list[str]:
    return [root for root in roots if _folder(name) in _spellings(root, "") - {""}]


def _timetable(table: pd.DataFrame) -> Timetable:
    rows = table[table["started_at"].notna()]
    robots, starts = (
        rows["robot"].astype("string").fillna(""),
        rows["started_at"].dt.to_pydatetime(),
    )
    return Timetable(
        [
            (_plain(robot), Span(start, start + timedelta(seconds=seconds), episode))
            for episode, robot, start, seconds in zip(
                rows.index, robots, starts, rows["seconds"], strict=True
            )
        ]
    )


class _NameIndex:
    """Episode ids under every description that a sheet might give of them.

    Sheets use few of the descriptions, so each part is built when it is first asked for.
    """

    def __init__(self, table: pd.DataFrame) -> None:
        columns = table[["name", "robot", "recording"]].astype("string").fillna("")
        self._ids = table.index.tolist()
        self._names, self._robots, self._recordings = (columns[one].tolist() for one in columns)
        self._parts: dict[tuple[str, str], dict[str, list[str]]] = {}

    def find(self, name: str, robot: str, recording: str) -> list[str]:
        """Each is in its plain form. A robot or recording that is not given is empty."""
        if (part := self._parts.get((robot, recording))) is None:
            part = self._parts[robot, recording] = defaultdict(list)
            rows = self._by_spelling.get(recording, []) if recording else range(len(self._ids))
            for row in rows:
                if robot in ("", _plain(self._robots[row])):
                    part[_plain(self._names[row])].append(self._ids[row])
        return part.get(name, [])

    @cached_property
    def _by_spelling(self) -> dict[str, list[int]]:
        rows = defaultdict(list)
        for row, (recording, robot) in enumerate(zip(self._recordings, self._robots, strict=True)):
            for spelling in _spellings(recording, robot):
                rows[spelling].append(row)
        return rows


@lru_cache(1024)
def _spellings(recording: str, robot: str) -> frozenset[str]:
    """Any run of its path's parts, with or without its extension and the suffix of `ingest`."""
    spellings = {""}
    for path in (recording, as_named(recording)):
        for ending in (path, splitext(path)[0]):
            parts = _folder(ending).split("/")
            inner = parts[2:] if parts[:2] == ["inbox", "recordings"] else parts
            spellings |= {"/".join(inner[a:b]) for a, b in combinations(range(len(inner) + 1), 2)}
            spellings |= {"/".join(parts[start:]) for start in range(len(parts))}
            spellings.add(f"{_plain(robot)}/{parts[-1]}")
    return frozenset(spellings)


@lru_cache(_REMEMBERED)
def _folder(recording: str | None) -> str:
    return "/".join(_plain(part) for part in re.split(r"[/\\]", recording or "") if part)


@lru_cache(_REMEMBERED)
def _plain(text: str | None) -> str:
    """Without what a spreadsheet or typist changes: letter case, and 007 to 7 or 7.0."""
    text = normalize("NFKC", text or "").strip().casefold()
    return number[1] if (number := _NUMBER.fullmatch(text)) else text
