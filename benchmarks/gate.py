"""How often the gate's test of success is wrong, and how soon it decides, on simulated outcomes.

    .venv/bin/python benchmarks/gate.py              # every case
    .venv/bin/python benchmarks/gate.py 60:80 93:95  # incumbent:candidate, in percent

One test runs through the trials and then the canary, as in a cycle with default settings.
The two outcomes of a pair are independent.
"""

import sys
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from robot_flywheel.evaluation.sequential import wealth_paths
from robot_flywheel.evaluation.settings import EvaluationSettings

GATE = EvaluationSettings()
TRIALS, PAIRS = GATE.max_trial_pairs, GATE.max_trial_pairs + GATE.max_canary_pairs
RUNS, AT_ONCE = 2000, 50
CASES = ("50:50", "70:70", "90:90", "95:95", "60:80", "93:95", "80:60")


class Runs(NamedTuple):
    promoted: NDArray[np.bool_]
    rejected: NDArray[np.bool_]
    pairs: NDArray[np.int64]


def simulate(incumbent: int, candidate: int, batch: int) -> Runs:
    draws = np.random.default_rng([incumbent, candidate, batch]).random((2, AT_ONCE, PAIRS)) * 100
    differences = (draws[0] < candidate).astype(np.int8) - (draws[1] < incumbent)
    # A tie leaves wealth as it is, so only the other pairs are played.
    played = np.argsort(differences == 0, kind="stable")
    played = played[:, : max(1, np.count_nonzero(differences, axis=1).max())]
    wealth = wealth_paths(np.take_along_axis(differences, played, axis=1))
    crossed = np.maximum(wealth.better, wealth.worse) >= -np.log10(GATE.alpha)
    decided, first = crossed.any(axis=1), (np.arange(AT_ONCE), crossed.argmax(axis=1))
    ahead = wealth.better[first] > wealth.worse[first]
    return Runs(decided & ahead, decided & ~ahead, np.where(decided, played[first] + 1, PAIRS))


def measure(incumbent: int, candidate: int) -> tuple[str, dict[str, bool]]:
    """A row of the table, and whether each of the case's targets is met."""
    batches = [simulate(incumbent, candidate, batch) for batch in range(RUNS // AT_ONCE)]
    promoted, rejected, pairs = map(np.concatenate, zip(*batches, strict=True))
    in_trials, trial_pairs = (promoted & (pairs <= TRIALS)).mean(), pairs.clip(max=TRIALS).mean()
    targets = {}
    if incumbent == candidate:
        targets["promoted in at most 6%"] = promoted.mean() <= 0.06
    if (incumbent, candidate) == (60, 80):
        targets["promoted in trials in 95%"] = in_trials >= 0.95
        targets["under 80 pairs on average"] = pairs.mean() < 80
    if (incumbent, candidate) == (93, 95):
        found = (promoted & (pairs <= 5000)).mean()
        targets[f"promoted within 5,000 pairs in 85% ({found:.1%})"] = found >= 0.85
    row = (
        f"| {incumbent}% | {candidate}% | {in_trials:.1%} | {promoted.mean():.1%} "
        f"| {rejected.mean():.1%} | {trial_pairs:.0f} | {pairs.mean():,.0f} |"
    )
    return row, targets


def main() -> None:
    print("| Incumbent | Candidate | Promoted in trials | Promoted in all | Rejected ", end="")
    print("| Mean trial pairs | Mean pairs in all |\n" + "|---" * 7 + "|")
    verdicts = []
    for case in sys.argv[1:] or CASES:
        row, targets = measure(*map(int, case.split(":")))
        print(row, flush=True)
        verdicts += [f"{case} {name}: {'met' if ok else 'MISSED'}" for name, ok in targets.items()]
    print("", *verdicts, sep="\n")


if __name__ == "__main__":
    main()
