"""The audit: a stratified random sample, which estimates how many failures triage misses."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from pydantic import Field

from robot_flywheel.episodes.episode import Ints
from robot_flywheel.schema import Frozen
from robot_flywheel.stats.rates import Rate, exact_rate
from robot_flywheel.triage.conformal import Threshold

KNOWN = "outcome known"
"""The stratum of episodes that a takeover or the line's check has judged."""
_MIN_PER_STRATUM = 2
"""If the budget allows. One item alone gives no variance."""


class StratumSample(NamedTuple):
    """A random sample of one stratum, in which each episode had the same chance."""

    rows: Ints
    among: Ints

    @property
    def inclusion(self) -> float:
        return len(self.rows) / len(self.among)


def draw(
    rows: Ints,
    strata: Sequence[str],
    places: int,
    rng: np.random.Generator,
    tasks: Ints | None = None,
) -> list[StratumSample]:
    """Up to `places` of `rows`, each of which is in the stratum `strata[row]`.

    Every row outside KNOWN has a chance, so with fewer places than strata they are one stratum.
    KNOWN gets the places that the others cannot fill.
    """
    names = np.array(strata, str)[rows]
    groups = [rows[names == name] for name in sorted(set(names) - {KNOWN})]
    if places < len(groups):
        groups = [rows[names != KNOWN]]
    counts = allocate([len(group) for group in groups], places)
    if len(known := rows[names == KNOWN]):
        groups, counts = [*groups, known], [*counts, min(places - sum(counts), len(known))]
    return [
        StratumSample(np.sort(_sample(group, count, tasks, rng)), group)
        for group, count in zip(groups, counts, strict=True)
    ]


def _sample(rows: Ints, count: int, tasks: Ints | None, rng: np.random.Generator) -> Ints:
    """Systematic over the tasks, so each gets its share to within one, and no chance differs.

    Drawing more of a rare task would bias the success rate, which weighs the sample evenly.
    """
    if tasks is None or not count or len(set(tasks[rows])) == 1:
        return rng.choice(rows, count, replace=False)
    shuffled = rng.permutation(rows)
    places = (rng.integers(len(rows)) + np.arange(count) * len(rows)) // count
    return shuffled[np.argsort(tasks[shuffled], kind="stable")][places]


def allocate(sizes: Sequence[int], places: int) -> list[int]:
    """By the square root of each size, so that a small stratum is measured too."""
    counts = [0] * len(sizes)
    for _ in range(min(places, sum(sizes))):
        claims = {
            at: (-min(count, _MIN_PER_STRATUM), size**0.5 / (count + 0.5))
            for at, (size, count) in enumerate(zip(sizes, counts, strict=True))
            if count < size
        }
        counts[max(claims, key=claims.__getitem__)] += 1
    return counts


class Stratum(Frozen):
    size: int
    flagged: int = Field(description="How many of its episodes triage flagged.")
    failed: int | None = Field(description="How many failed, if that is known without labels.")
    sample: tuple[str, ...]


class Misses(NamedTuple):
    """Each has an interval of at least 95%, and is None if there is no data."""

    of_failures: Rate | None
    """The share of failures that were not flagged."""
    of_episodes: Rate | None
    """The share of all episodes that failed and were not flagged."""


class Audit(Frozen):
    """Which sampled episodes triage flagged, recorded before anyone labelled them."""

    format_version: int = 2
    thresholds: dict[str, Threshold] = Field(description="For each group of episodes.")
    population: int = Field(description="How many episodes the sample was drawn from.")
    flagged: dict[str, bool] = Field(description="For each episode in the sample.")
    strata: tuple[Stratum, ...] = Field((), description="None: the sample is a simple one.")

    def misses(self, failed: Mapping[str, bool]) -> Misses:
        """`failed` has the episodes whose outcome people gave. Only the sample's count."""
        judged = [episode for episode in self.flagged if episode in failed]
        failures = [episode for episode in judged if failed[episode]]
        if not judged and len(self.strata) == 1 and (known := self.strata[0].failed) is not None:
            return Misses(exact_rate(0, known), exact_rate(0, self.population))
        if len(self.strata) < 2 or not judged:
            count = sum(not self.flagged[episode] for episode in failures)
            return Misses(exact_rate(count, len(failures)), exact_rate(count, len(judged)))
        missed, caught = np.sum([self._failures_in(one, failed) for one in self.strata], axis=0)
        # The share is lowest where the misses are fewest and the flagged failures most.
        share = missed / np.maximum(missed + caught[[0, 2, 1]], 1e-9)
        return Misses(
            _rate(share, len(failures)) if failures else None,
            _rate(missed / self.population, len(judged)),
        )

    def _failures_in(self, stratum: Stratum, failed: Mapping[str, bool]) -> list[list[float]]:
        """How many were missed and how many flagged, each with its lowest and highest.

        Whether an episode was flagged is known of all, so each part is estimated by itself.
        """
        judged = [episode for episode in stratum.sample if episode in failed]
        if stratum.failed is not None and not judged:
            return [[0.0] * 3, [stratum.failed] * 3]
        parts = []
        for flagged, size in ((False, stratum.size - stratum.flagged), (True, stratum.flagged)):
            seen = [failed[episode] for episode in judged if self.flagged[episode] == flagged]
            rate = exact_rate(sum(seen), len(seen)) or Rate(value=flagged, low=0, high=1, n=0)
            parts.append([size * rate.value, size * rate.low, size * rate.high])
        return parts


def _rate(figures: Sequence[float], n: int) -> Rate:
    value, low, high = figures
    return Rate(value=value, low=low, high=high, n=n)
