"""How often the gate is wrong, and how soon it decides, on simulated outcomes.

    .venv/bin/python benchmarks/gate.py [WORD...] [--runs N] [--canary PAIRS] [--seed S]

It runs every case, or those with a word in the name. Each run goes through the gate's own ruling
with default settings, looked at after every pair: a regression suite if the case protects a slice,
trials, then the canary. An early stop is considered every 10 pairs of trials and 100 of canary.
The figures in brackets are of the same outcomes with `futility: 0`. Three products and two robots
are tested as slices in every case. The two outcomes of a pair are independent.
"""

import argparse
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from robot_flywheel.evaluation.futility import end_of_trials, futility
from robot_flywheel.evaluation.gate import rule
from robot_flywheel.evaluation.pairs import Outcomes
from robot_flywheel.evaluation.settings import EvaluationSettings
from robot_flywheel.outcomes.incidents import INCIDENTS
from robot_flywheel.sim.scenes import seed_of

GATE, SITTING, DELIVERY = EvaluationSettings(), 10, 100
TRIALS, PAIRS = GATE.max_trial_pairs, GATE.max_trial_pairs + GATE.max_canary_pairs


class Arm(NamedTuple):
    """Rates in percent. Collisions and damage are among the failures."""

    success: float
    collision: float = 2
    near_miss: float = 0
    damage: float = 0
    protected: float | None = None
    rare_product: float | None = None
    """Success in the product that is 15% of the work, if it differs."""


class Ending(NamedTuple):
    how: str
    trials: int
    pairs: int


Target = tuple[str, Callable[[pd.DataFrame], float], Callable[[float], bool]]


def share(how: str) -> Callable[[pd.DataFrame], float]:
    return lambda runs: runs.how.eq(how).mean()


SELDOM_PROMOTED: Target = ("promoted, at most 6%", share("promoted"), lambda x: x <= 0.06)
SELDOM_VETOED: Target = ("vetoed, under 10%", share("vetoed"), lambda x: x < 0.1)
VETOED: Target = ("vetoed, at least 90%", share("vetoed"), lambda x: x >= 0.9)
MEAN: Target = ("mean pairs of trials, under 80", lambda r: r.trials.mean(), lambda x: x < 80)


def found_within(pairs: int, least: float) -> Target:
    name = f"promoted within {pairs:,} pairs, at least {least:.0%}"
    return name, lambda r: (r.how.eq("promoted") & (r.pairs <= pairs)).mean(), lambda x: x >= least


EQUAL = [SELDOM_PROMOTED, SELDOM_VETOED]
CASES: dict[str, tuple[Arm, Arm, list[Target]]] = {
    **{f"equal at {rate}%": (Arm(rate), Arm(rate), EQUAL) for rate in (50, 70, 90, 95)},
    "equal at 70%, 10% of each incident, a protected slice": (
        *[Arm(70, 10, 10, 10, 90)] * 2,
        EQUAL,
    ),
    "60% to 80%": (Arm(60), Arm(80), [found_within(TRIALS, 0.95), MEAN]),
    "60% to 80%, 5% of each incident": (Arm(60, 5, 5, 5), Arm(80, 5, 5, 5), []),
    "93% to 95%": (Arm(93), Arm(95), [found_within(5000, 0.85)]),
    "97% to 98.5%": (Arm(97, 1), Arm(98.5, 1), []),
    "80% to 60%": (Arm(80), Arm(60), []),
    "80% to 84%, collisions 2% to 8%": (Arm(80), Arm(84, 8), []),
    "80% to 84%, near-misses 2% to 15%": (Arm(80, near_miss=2), Arm(84, near_miss=15), []),
    "90% to 95%, but to 55% in one product": (Arm(90), Arm(95, rare_product=55), []),
    "60% to 80%, collisions 2% to 15%": (Arm(60), Arm(80, 15), [VETOED]),
    "40% to 85%, collisions 2% to 15%": (Arm(40), Arm(85, 15), [VETOED]),
    "60% to 80%, a protected slice 90% to 60%": (
        Arm(60, protected=90),
        Arm(80, protected=60),
        [VETOED],
    ),
}


def draw(arms: tuple[Arm, Arm], staged: int, rng: np.random.Generator) -> Outcomes:
    """`staged` pairs of the protected slice, then all the fresh ones that there could be."""
    fresh = np.arange(staged + PAIRS) >= staged
    luck, close = rng.random((2, len(fresh), 2)) * 100
    success, collision, near_miss, damage, protected, rare = np.array(arms, float).T
    damaged = (luck >= collision) & (luck < collision + damage)
    incidents = [luck < collision, close < near_miss, damaged]
    product = rng.choice(3, len(fresh), p=[0.45, 0.4, 0.15])
    success = np.where((product == 2)[:, None] & np.isfinite(rare), rare, success)
    slices = {f"product={one}": fresh & (product == one) for one in range(3)}
    slices |= {f"robot={one}": np.zeros(len(fresh), bool) for one in range(2)}
    return Outcomes(
        (luck >= 100 - np.where(fresh[:, None], success, protected)).astype(float),
        np.stack(incidents, axis=-1).astype(float),
        slices | ({"protected": ~fresh} if staged else {}),
        fresh,
    )


def with_suite(incumbent: Arm, candidate: Arm, rng: np.random.Generator) -> Outcomes:
    staged = GATE.regression.slice_scenes if candidate.protected else 0
    outcomes = draw((candidate, incumbent), staged, rng)
    for count in range(SITTING, staged, SITTING):  # the suite ends once its slice is clear
        if rule(outcomes.first(count), GATE).guards[-1].state == "clear":
            kept = outcomes.fresh | (np.arange(len(outcomes.fresh)) < count)
            slices = {name: rows[kept] for name, rows in outcomes.slices.items()}
            return Outcomes(*(one[kept] for one in outcomes[:2]), slices, outcomes.fresh[kept])
    return outcomes


def first_verdict(outcomes: Outcomes, gate: EvaluationSettings) -> tuple[str, int]:
    """How the test ends if nothing stops it early, and after how many fresh pairs."""
    ruling, staged = rule(outcomes, gate), int((~outcomes.fresh).sum())
    ends = {
        "vetoed": min((one.vetoed_at for one in ruling.vetoes), default=None),
        "worse": staged + ruling.success.pairs if ruling.success.verdict == "worse" else None,
        "promoted": ruling.ready_at,
    }
    reached = {how: max(at - staged, 0) for how, at in ends.items() if at}
    undecided = "undecided", len(outcomes.fresh) - staged
    return min(reached.items(), key=lambda end: end[1], default=undecided)


def run(outcomes: Outcomes, gate: EvaluationSettings) -> Ending:
    staged, canary = int((~outcomes.fresh).sum()), gate.max_canary_pairs
    how, at = first_verdict(outcomes.first(staged + TRIALS), gate)
    trials = at
    for count in range(SITTING, at, SITTING):
        if stop := end_of_trials(outcomes.first(staged + count), TRIALS - count, canary, gate):
            how, trials = "futile" if stop.futile else "undecided", count
            break
    if how != "undecided" or not canary:
        return Ending(how, trials, trials)
    outcomes = in_canary(outcomes.first(staged + trials + canary), staged + trials)
    how, at = first_verdict(outcomes, gate)
    for count in range(trials, at, DELIVERY):
        if futility(outcomes.first(staged + count), trials + canary - count, gate):
            return Ending("futile", trials, count)
    return Ending(how, trials, at)


def in_canary(outcomes: Outcomes, start: int) -> Outcomes:
    """From `start` on, pairs have a robot and nobody records near-misses."""
    late, incidents = np.arange(len(outcomes.fresh)) >= start, outcomes.incidents.copy()
    incidents[late, :, INCIDENTS.index("near_miss")] = np.nan
    robots = {f"robot={one}": late & (np.arange(len(late)) % 2 == one) for one in range(2)}
    return outcomes._replace(incidents=incidents, slices=outcomes.slices | robots)


def main() -> None:
    parser = argparse.ArgumentParser(description="The gate's error rates and its cost.")
    parser.add_argument("words", nargs="*")
    parser.add_argument("--runs", type=int, default=300)
    parser.add_argument("--canary", type=int, default=GATE.max_canary_pairs)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    gate = GATE.but(max_canary_pairs=given.canary)
    print("| Case | Promoted | Shown worse | Vetoed | Mean pairs of trials | Mean pairs in all |")
    print("|---" * 6 + "|")
    verdicts = []
    for name, (incumbent, candidate, targets) in CASES.items():
        if given.words and not any(word in name for word in given.words):
            continue
        rng = np.random.default_rng(seed_of(given.seed, name))
        drawn = (with_suite(incumbent, candidate, rng) for _ in range(given.runs))
        both = [(run(one, gate), run(one, gate.but(futility=0))) for one in drawn]
        runs, without = (pd.DataFrame(side) for side in zip(*both, strict=True))
        cells = [
            f"{runs.how.eq(how).mean():.1%} ({without.how.eq(how).mean():.1%})"
            for how in ("promoted", "worse", "vetoed")
        ]
        cells += [f"{runs[n].mean():,.0f} ({without[n].mean():,.0f})" for n in ("trials", "pairs")]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
        for what, measure, met in targets:
            figure = measure(runs)
            verdicts.append(f"{name}: {what}: {figure:.3f}, {'met' if met(figure) else 'MISSED'}")
    print("", *verdicts, sep="\n")


if __name__ == "__main__":
    main()
