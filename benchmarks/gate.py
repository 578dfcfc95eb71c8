"""How often the gate is wrong, and how soon it decides, on simulated outcomes.

    .venv/bin/python benchmarks/gate.py [WORD...]   # every case, or those with a word in the name

Each run goes through the gate's own ruling with default settings, looked at after every pair: a
regression suite if the case protects a slice, trials, then the canary. Three products and two
robots are tested as slices in every case. The two outcomes of a pair are independent.
"""

import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from robot_flywheel.evaluation.gate import rule
from robot_flywheel.evaluation.pairs import Outcomes
from robot_flywheel.evaluation.settings import EvaluationSettings
from robot_flywheel.sim.scenes import seed_of

GATE, RUNS, SITTING = EvaluationSettings(), 2000, 10
TRIALS, PAIRS = GATE.max_trial_pairs, GATE.max_trial_pairs + GATE.max_canary_pairs


class Arm(NamedTuple):
    """Rates in percent. Collisions and damage are among the failures."""

    success: float
    collision: float = 2
    near_miss: float = 0
    damage: float = 0
    protected: float | None = None


Target = tuple[str, Callable[[pd.DataFrame], float], Callable[[float], bool]]
SELDOM_PROMOTED: Target = ("promoted, at most 6%", lambda r: r.promoted.mean(), lambda x: x <= 0.06)
SELDOM_VETOED: Target = ("vetoed, under 10%", lambda r: r.vetoed.mean(), lambda x: x < 0.1)
VETOED: Target = ("vetoed, at least 90%", lambda r: r.vetoed.mean(), lambda x: x >= 0.9)
MEAN: Target = (
    "mean pairs of trials, under 80",
    lambda r: r.pairs.clip(upper=TRIALS).mean(),
    lambda x: x < 80,
)


def found_within(pairs: int, share: float) -> Target:
    name = f"promoted within {pairs:,} pairs, at least {share:.0%}"
    return name, lambda r: (r.promoted & (r.pairs <= pairs)).mean(), lambda x: x >= share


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
    "80% to 60%": (Arm(80), Arm(60), []),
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
    success, collision, near_miss, damage, protected = np.array(arms, float).T
    damaged = (luck >= collision) & (luck < collision + damage)
    incidents = [luck < collision, close < near_miss, damaged]
    product, robot = rng.choice(3, len(fresh), p=[0.45, 0.4, 0.15]), rng.choice(2, len(fresh))
    in_canary = np.arange(len(fresh)) >= staged + TRIALS
    slices = {f"product={one}": fresh & (product == one) for one in range(3)}
    slices |= {f"robot={one}": in_canary & (robot == one) for one in range(2)}
    return Outcomes(
        (luck >= 100 - np.where(fresh[:, None], success, protected)).astype(float),
        np.stack(incidents, axis=-1).astype(float),
        slices | ({"protected": ~fresh} if staged else {}),
        fresh,
    )


def run(incumbent: Arm, candidate: Arm, rng: np.random.Generator) -> dict[str, float]:
    staged = GATE.regression.slice_scenes if candidate.protected else 0
    outcomes = draw((candidate, incumbent), staged, rng)
    for count in range(SITTING, staged, SITTING):  # the suite ends once its slice is clear
        if rule(outcomes.first(count), GATE).guards[-1].state == "clear":
            kept = outcomes.fresh | (np.arange(len(outcomes.fresh)) < count)
            slices = {name: rows[kept] for name, rows in outcomes.slices.items()}
            outcomes = Outcomes(*(one[kept] for one in outcomes[:2]), slices, outcomes.fresh[kept])
            staged = count
            break
    for horizon in (staged + TRIALS, staged + PAIRS):
        ruling = rule(outcomes.first(horizon), GATE)
        lost = ruling.success.verdict == "worse"
        ends = {
            "vetoed": min((one.vetoed_at for one in ruling.vetoes), default=None),
            "worse": staged + ruling.success.pairs if lost else None,
            "promoted": ruling.ready_at,
        }
        if reached := {how: at for how, at in ends.items() if at}:
            first = min(reached, key=reached.get)
            return {how: how == first for how in ends} | {"pairs": max(reached[first] - staged, 0)}
    return dict.fromkeys(ends, False) | {"pairs": PAIRS}


def main() -> None:
    print("| Case | Promoted in trials | Promoted in all | Shown worse | Vetoed | Mean pairs |")
    print("|---" * 6 + "|")
    verdicts = []
    for name, (incumbent, candidate, targets) in CASES.items():
        if sys.argv[1:] and not any(word in name for word in sys.argv[1:]):
            continue
        rng = np.random.default_rng(seed_of(name))
        runs = pd.DataFrame([run(incumbent, candidate, rng) for _ in range(RUNS)])
        shares = runs.promoted & (runs.pairs <= TRIALS), runs.promoted, runs.worse, runs.vetoed
        cells = [name, *(f"{one.mean():.1%}" for one in shares), f"{runs.pairs.mean():,.0f}"]
        print(f"| {' | '.join(cells)} |", flush=True)
        for what, measure, met in targets:
            figure = measure(runs)
            verdicts.append(f"{name}: {what}: {figure:.3f}, {'met' if met(figure) else 'MISSED'}")
    print("", *verdicts, sep="\n")


if __name__ == "__main__":
    main()
