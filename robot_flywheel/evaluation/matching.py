"""Which episodes the line's results belong to."""

import re
from collections import defaultdict
from collections.abc import Iterable
from datetime import timedelta
from functools import cache, lru_cache
from itertools import combinations, product
from posixpath import splitext
from typing import Literal, NamedTuple, TypeAlias
from unicodedata import normalize

import pandas as pd

from robot_flywheel.evaluation.incidents import Incidents
from robot_flywheel.evaluation.outcomes import LineResult
from robot_flywheel.evaluation.success import whole_attempts
from robot_flywheel.evaluation.timing import Span, Timetable

_REMEMBERED = 1 << 16
_NUMBER = re.compile(r"0*([0-9]+)(?:[.,]0{1,2})?")

_SUFFIX = re.compile(r"-[0-9a-f]{8}(?=/|$|\.\w+$)")

_Key: TypeAlias = tuple[str, str, str]
"""Name, robot and recording as they are compared. Empty where not given."""


LeftOut: TypeAlias = Literal["no episode", "several episodes", "no attempt"]


class Joined(NamedTuple):
    success: dict[str, bool]
    """By episode id."""
    incidents: dict[str, Incidents]
    """By episode id, for those whose sheet records any kind."""
    left_out: dict[LineResult, LeftOut]
    """The results that count for nothing, each with what it fits."""


def join_results(results: Iterable[LineResult], table: pd.DataFrame) -> Joined:
    """Match results, oldest first, to the catalogue's episodes by id, by name or by time."""
    purposes, by_name = table["purpose"].to_dict(), _index(table)
    timetable = cache(lambda: _timetable(table[table["purpose"].ne("withdrawn")]))
    attempts = set(table.index[whole_attempts(table) & table["purpose"].ne("demonstration")])

    def matches_of(result: LineResult) -> list[str]:
        key = (_plain(result.episode), _plain(result.robot), _folder(result.recording))
        if key[0] in purposes:
            return [key[0]]
        if result.time and not result.episode:
            return timetable().at(key[1], result.time)
        named = by_name.get(key, [])
        if result.time and len(named) > 1:
            named = [one for one in timetable().at(key[1], result.time) if one in named] or named
        if production := [one for one in named if purposes[one] == "production"]:
            return production
        # Every recording counts from 0, so a bare number is the line's, and may come before it.
        others = [] if key[0].isdecimal() and not (key[2] or result.time) else named
        live = [one for one in others if purposes[one] != "withdrawn"]
        return live or [one for one in named if purposes[one] == "withdrawn"][:1]

    latest: dict[str, bool | None] = {}
    incidents: dict[str, Incidents] = {}
    left_out: dict[LineResult, LeftOut] = {}
    for result in results:
        matches = matches_of(result)
        if len(matches) != 1:
            left_out[result] = "several episodes" if matches else "no episode"
        elif purposes[episode := matches[0]] == "withdrawn":
            continue
        elif episode not in attempts and purposes[episode] != "correction":
            left_out[result] = "no attempt"
        else:
            latest[episode] = result.success
            marked = Incidents(result.collision, result.near_miss, result.damage)
            if marked != Incidents():
                incidents[episode] = marked.over(incidents.get(episode, marked))
    known = {episode: good for episode, good in latest.items() if good is not None}
    return Joined(known, incidents, left_out)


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


def _index(table: pd.DataFrame) -> dict[_Key, list[str]]:
    """Episode ids under every description that a sheet might give of them."""
    rows = table[["name", "robot", "recording"]].astype("string").fillna("").reset_index()
    index = defaultdict(list)
    for episode, name, robot, recording in rows.to_numpy().tolist():
        for key in product([_plain(name)], {"", _plain(robot)}, _spellings(recording, robot)):
            index[key].append(episode)
    return index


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
