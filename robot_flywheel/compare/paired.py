"""The sequential test on trials that share scenes, with guards against a chosen order."""

import re
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from robot_flywheel.compare.reading import Trial, name_key
from robot_flywheel.episodes.episode import Floats
from robot_flywheel.stats.order import looks_sorted
from robot_flywheel.stats.sequential import Verdict, compare_paired, e_value_paths

HORIZON = 20_000
"""The most trials of each policy that are forecast."""

_GOLDEN = (5**0.5 - 1) / 2
_SIGNS_CHECKED = 500
_EXPONENT = re.compile(r"[0-9]([.,][0-9]+)?e\+[0-9]{1,2}")

Scene = tuple[tuple[str | int, ...], ...]


class Pairs(NamedTuple):
    differences: Floats
    """Candidate minus baseline, (N,): one for each shared scene, in order of the scenes' names."""
    repeated: int
    """Shared scenes that a policy ran more than once."""
    unmatched: int
    """Trials in no shared scene."""


class Stop(NamedTuple):
    verdict: Verdict
    pairs: int
    stopped_at: int | None
    warning: str | None = None


def pair_up(baseline: Sequence[Trial], candidate: Sequence[Trial]) -> Pairs:
    """Repeats of a scene are averaged: a policy that always wins it has still won one scene."""
    baseline_runs, candidate_runs = _by_scene(baseline), _by_scene(candidate)
    shared = sorted(baseline_runs.keys() & candidate_runs.keys())
    return Pairs(
        np.array([fmean(candidate_runs[scene]) - fmean(baseline_runs[scene]) for scene in shared]),
        sum(len(candidate_runs[scene]) + len(baseline_runs[scene]) > 2 for scene in shared),
        len(baseline)
        + len(candidate)
        - sum(len(candidate_runs[s]) + len(baseline_runs[s]) for s in shared),
    )


def decide(differences: Floats, alpha: float, limit: int | None) -> Stop:
    """Test the first `limit` pairs, unless outcomes seem to have chosen which come first."""
    wins = (differences[differences != 0] > 0).tolist()
    if looks_sorted(wins[:: len(wins) // _SIGNS_CHECKED + 1]):
        # The last e-value is a product, so no order can change it.
        e_values, n = e_value_paths(differences), len(differences)
        warning = "The scenes look ordered by outcome, so the verdict rests on the totals alone."
        if max(e_values.better[-1], e_values.worse[-1]) < -np.log10(alpha):
            return Stop("inconclusive", n, None, warning)
        return Stop("better" if differences.sum() > 0 else "worse", n, n, warning)
    evidence = compare_paired(differences[:limit], alpha)
    lead = differences.sum() if evidence.verdict == "better" else -differences.sum()
    if evidence.stopped_at and lead <= 0:
        warning = (
            f"The test said {evidence.verdict} at pair {evidence.stopped_at}, but later scenes "
            "undid that lead. Look for what changed."
        )
        return Stop("inconclusive", len(differences), None, warning)
    return Stop(evidence.verdict, evidence.pairs, evidence.stopped_at)


def more_pairs(differences: Floats, alpha: float) -> int | None:
    """Pairs until a verdict, if they go on in the proportions so far. None beyond `HORIZON`."""
    # Steps of the golden ratio visit the observed values evenly, and add no randomness.
    picks = (np.arange(1, HORIZON + 1) * _GOLDEN % 1 * len(differences)).astype(int)
    e_values = e_value_paths(np.append(differences, np.sort(differences)[picks]))
    ahead = np.maximum(e_values.better, e_values.worse)[len(differences) :]
    crossings = np.flatnonzero(ahead >= -np.log10(alpha))
    return int(crossings[0]) + 1 if len(crossings) else None


def _by_scene(trials: Sequence[Trial]) -> dict[Scene, list[float]]:
    scores = defaultdict(list)
    for trial in trials:
        if trial.scene and trial.score is not None:
            scores[tuple(map(_natural, trial.scene))].append(trial.score)
    return scores


def _natural(name: str) -> tuple[str | int, ...]:
    """Sorts scene 2 before scene 10, and takes 02, 2.0 and 2.00E+00 for 2."""
    name = re.sub(r"^([0-9]+)[.,]0{1,2}$", r"\1", name_key(name))
    if _EXPONENT.fullmatch(name) and (number := float(name.replace(",", "."))).is_integer():
        name = f"{number:.0f}"
    parts = re.split(r"([0-9]{1,18})", name)
    return tuple(int(part) if index % 2 else part for index, part in enumerate(parts))
