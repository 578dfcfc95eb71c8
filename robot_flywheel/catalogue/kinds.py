"""The kinds of work among episodes: each task, and each value of a condition."""

import json
from collections import Counter
from typing import NamedTuple, TypeAlias

import pandas as pd

from robot_flywheel.evaluation.slices import MOST_VALUES, slice_name

Fact: TypeAlias = tuple[str, str]
"""A condition's name and value. The task is one, under the name `task`."""


class Facts(NamedTuple):
    """Of one episode. A value that only names the episode is in neither."""

    kinds: frozenset[Fact]
    lots: frozenset[Fact]
    """Serial numbers that it shares with others. They pass, so nobody needs each in a split."""


def facts_of(table: pd.DataFrame) -> list[Facts]:
    """For each of the catalogue's rows.

    Only a condition with many values can be a serial number: by having digits, which a task may
    have, or by differing in most episodes, as instructions in free text do too.
    """
    tasks = table["task"].astype("string").fillna("").tolist()
    rows = list(zip(tasks, table["conditions"].tolist(), strict=True))
    stated = {row: _stated(*row) for row in set(rows)}
    episodes = Counter(fact for row in rows for fact in stated[row])
    values = Counter(name for name, _ in episodes)
    alone = Counter(name for (name, _), count in episodes.items() if count == 1)
    known = Counter(name for name, _ in episodes.elements())

    def is_serial(name: str, value: str) -> bool:
        numbered = name != "task" and any(map(str.isdigit, value))
        own = episodes[name, value] == 1 and 2 * alone[name] > known[name]
        return values[name] > MOST_VALUES and (numbered or own)

    serials = {fact for fact in episodes if is_serial(*fact)}
    lots = {fact for fact in serials if episodes[fact] > 1}
    found = {row: Facts(facts - serials, facts & lots) for row, facts in stated.items()}
    return [found[row] for row in rows]


def stamped_days(table: pd.DataFrame) -> pd.Series:
    """For each row, the date with which LeRobot ended its dataset's name, if there is one."""
    stamps = table["recording"].astype("string").str.extract(r"_(\d{8})_\d{6}(?!\d)", expand=False)
    return pd.to_datetime(stamps, format="%Y%m%d", errors="coerce")


def _stated(task: str, conditions: str) -> frozenset[Fact]:
    pairs = [("task", task), *json.loads(conditions).items()]
    return frozenset((slice_name(name), slice_name(value)) for name, value in pairs if value)
