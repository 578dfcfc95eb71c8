"""Slices: parts of the work in which a candidate is judged apart, such as `product=jar`."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from robot_flywheel.episodes.episode import Episode, Mask
from robot_flywheel.episodes.tasks import task_key, usual_tasks

TASK = "task"
"""An episode's instruction is a condition too, under this name."""
MOST_VALUES = 12
"""A condition with more, such as a lot number, is a serial number and gives no slices."""
MOST_SLICES = 24
"""Each further slice makes the tests of the others stricter."""


def slice_name(text: str) -> str:
    """`"Product = Jar"` is `"product=jar"`."""
    return "=".join(" ".join(part.split()) for part in text.casefold().split("="))


def slices_in(conditions: Mapping[str, str | None]) -> frozenset[str]:
    return frozenset(slice_name(f"{name}={value}") for name, value in conditions.items() if value)


def task_slice(task: str) -> str:
    return slice_name(f"{TASK}={task_key(task)}")


def slices_of(table: pd.DataFrame) -> dict[str, frozenset[str]]:
    """For each of the catalogue's episodes, its robot, task and recorded conditions."""
    robots, tasks = (table[key].astype("string").fillna("").tolist() for key in ("robot", TASK))
    facts = list(zip(robots, tasks, table["conditions"].tolist(), strict=True))
    named = {
        (robot, task, more): slices_in({"robot": robot, TASK: task_key(task), **json.loads(more)})
        for robot, task, more in set(facts)
    }
    return {episode: named[fact] for episode, fact in zip(table.index.tolist(), facts, strict=True)}


def usual_slices(episodes: Iterable[frozenset[str]]) -> list[str]:
    """The most common slices, of conditions that have more than one value."""
    counts = Counter(name for slices in episodes for name in slices)
    values = Counter(map(condition_of, counts))
    informative = [name for name in counts if 1 < values[condition_of(name)] <= MOST_VALUES]
    return sorted(sorted(informative, key=lambda name: (-counts[name], name))[:MOST_SLICES])


def condition_of(name: str) -> str:
    return name.partition("=")[0]


def offline_slices(
    episodes: Sequence[Episode], labelled: Sequence[Mapping[str, str | None]]
) -> dict[str, Mask]:
    """For recorded episodes: names like `operator: ana`, with (N,) members. None has them all.

    `labelled` is what annotators said of each episode. What the line recorded comes first.
    """
    members: dict[str, Mask] = defaultdict(lambda: np.zeros(len(episodes), bool))
    usual = set(map(task_key, usual_tasks(episode.origin.task for episode in episodes)))
    named = {task_key(episode.origin.task) for episode in episodes} - {""}
    for row, (episode, said) in enumerate(zip(episodes, labelled, strict=True)):
        origin = episode.origin
        recorded = {"day": origin.day, "operator": origin.operator, "robot": origin.robot}
        if len(named) > 1 and task_key(origin.task) in usual:
            recorded[TASK] = task_key(origin.task)
        for facts in (said, recorded, origin.conditions):
            for kind, value in facts.items():
                if value and (facts is origin.conditions or kind not in origin.conditions):
                    members[f"{kind}: {value}".casefold()][row] = True
    return {name: members[name] for name in sorted(members) if not members[name].all()}
