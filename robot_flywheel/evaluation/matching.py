"""Which episodes the line's results belong to."""

import re
from collections import defaultdict
from collections.abc import Iterable
from datetime import timedelta
from functools import cache, lru_cache
from itertools import product
from typing import NamedTuple, TypeAlias
from unicodedata import normalize

import pandas as pd

from robot_flywheel.evaluation.incidents import Incidents
from robot_flywheel.evaluation.outcomes import LineResult
from robot_flywheel.evaluation.success import whole_attempts
from robot_flywheel.evaluation.timing import Span, Timetable

_REMEMBERED = 1 << 16
_NUMBER = re.compile(r"0*([0-9]+)(?:[.,]0{1,2})?")

_Key: TypeAlias = tuple[str, str, str]
"""Name, robot and recording as they are compared. Empty where not given."""


class Joined(NamedTuple):
    success: dict[str, bool]
    """By episode id."""
    unmatched: int
    """Results that fit no episode, perhaps because its recording has yet to arrive."""
    ambiguous: int
    """Results that fit several episodes, and so count for none."""
    incidents: dict[str, Incidents] = {}
    """By episode id, for those whose sheet records any kind."""


def join_results(results: Iterable[LineResult], table: pd.DataFrame) -> Joined:
    """Match results, oldest first, to the catalogue's episodes by id, by name or by time.

    A result that belongs to no whole attempt is matched, and then counts for nothing.
    """
    ids, by_name = set(table.index.tolist()), _index(table)
    timetable = cache(lambda: _timetable(table))
    latest: dict[str, LineResult] = {}
    incidents: dict[str, Incidents] = {}
    unmatched, ambiguous = set(), set()
    for result in results:
        key = (_plain(result.episode), _plain(result.robot), _folder(result.recording))
        matches = [key[0]] if key[0] in ids else by_name.get(key, [])
        if result.time and not result.episode:
            matches = timetable().at(key[1], result.time)
        elif result.time and len(matches) > 1:
            matches = [
                one for one in timetable().at(key[1], result.time) if one in matches
            ] or matches
        if len(matches) == 1:
            latest[matches[0]] = result
            marked = Incidents(result.collision, result.near_miss, result.damage)
            if marked != Incidents():
                incidents[matches[0]] = marked.over(incidents.get(matches[0], marked))
        elif matches:
            ambiguous.add((key, result.time))
        else:
            unmatched.add((key, result.time))
    whole = set(table.index[whole_attempts(table)].tolist())
    known = {
        one: result.success
        for one, result in latest.items()
        if result.success is not None and one in whole
    }
    return Joined(known, len(unmatched), len(ambiguous), incidents)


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
    endings = {recording: _endings(recording) for recording in rows["recording"].unique()}
    index = defaultdict(list)
    for episode, name, robot, recording in rows.to_numpy().tolist():
        for key in product([_plain(name)], {"", _plain(robot)}, endings[recording]):
            index[key].append(episode)
    return index


def _endings(recording: str) -> set[str]:
    """`a/b` may be given as `a/b`, as `b` or not at all."""
    parts = _folder(recording).split("/")
    return {"/".join(parts[start:]) for start in range(len(parts) + 1)}


@lru_cache(_REMEMBERED)
def _folder(recording: str | None) -> str:
    return "/".join(_plain(part) for part in re.split(r"[/\\]", recording or "") if part)


@lru_cache(_REMEMBERED)
def _plain(text: str | None) -> str:
    """Without what a spreadsheet or typist changes: letter case, and 007 to 7 or 7.0."""
    text = normalize("NFKC", text or "").strip().casefold()
    return number[1] if (number := _NUMBER.fullmatch(text)) else text
