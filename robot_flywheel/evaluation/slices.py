"""Slices: parts of the work in which a candidate is judged apart, such as `product=jar`."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from robot_flywheel.episodes.episode import Episode, Mask

MOST_VALUES = 12
"""A condition with more, such as a lot number, is a serial number and gives no slices."""
MOST_SLICES = 24
"""Each further slice makes the tests of the others stricter."""


def slice_name(text: str) -> str:
    """`"Product = Jar"` is `"product=jar"`."""
    return "=".join(" ".join(part.split()) for part in text.casefold().split("="))


def slices_in(conditions: Mapping[str, str | None]) -> frozenset[str]:
    return frozenset(slice_name(f"{name}={value}") for name, value in conditions.items() if value)


def slices_of(table: pd.DataFrame) -> dict[str, frozenset[str]]:
    """For each of the catalogue's episodes, its robot and recorded conditions."""
    robots = table["robot"].astype("string").fillna("").tolist()
    facts = list(zip(robots, table["conditions"].tolist(), strict=True))
    named = {fact: slices_in({"robot": fact[0], **json.loads(fact[1])}) for fact in set(facts)}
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
    for row, (episode, said) in enumerate(zip(episodes, labelled, strict=True)):
        origin = episode.origin
        recorded = {"day": origin.day, "operator": origin.operator, "robot": origin.robot}
        for facts in (said, recorded, origin.conditions):
            for kind, value in facts.items():
                if value and (facts is origin.conditions or kind not in origin.conditions):
                    members[f"{kind}: {value}".casefold()][row] = True
    return {name: members[name] for name in sorted(members) if not members[name].all()}
