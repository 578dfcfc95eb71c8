"""How often the production rate's interval holds the truth, on a line with no end-of-line check.

python -m benchmarks.rate [RUNS] [SEED]

The first figures are those that a level rests on. "Shown" counts the log until it is contradicted.
"""

import sys

import numpy as np
import pandas as pd

from robot_flywheel.outcomes.estimate import estimate_rate
from robot_flywheel.outcomes.rate import Checks, success_of
from robot_flywheel.stats.rates import exact_rate
from tests.outcomes.audits import simulated_audit

FLAGS = {
    "misses 10% of failures": (0.1, 0.005),
    "misses 40% of failures": (0.4, 0.02),
    "always says success": (1, 0),
    "absent": None,
}


def shown(unknown, labelled):
    flags = ["audit" if flag is None else flag for flag in unknown.elements()]
    said = [
        one._replace(flag="audit") if one.audited and one.flag is None else one for one in labelled
    ]
    attempts = pd.DataFrame(
        {"flag": pd.Series(flags, dtype=object), "source": "", "success": False}
    )
    return success_of(attempts, Checks(dict(enumerate(said)))).rate


def main(runs: int = 500, seed: int = 0) -> None:
    print(
        "| flag | true success | estimate | holds | width | audit alone | holds | width |", end=""
    )
    print(" shown | holds | width |\n" + "|---" * 11 + "|")
    for name, flag in FLAGS.items():
        for truth in (0.6, 0.85, 0.97):
            rng, found = np.random.default_rng([seed, round(100 * truth)]), []
            for _ in range(runs):
                unknown, labelled, plain = simulated_audit(rng, truth, flag)
                rates = (
                    estimate_rate(unknown=unknown, labelled=labelled),
                    exact_rate(sum(plain), 20),
                    shown(unknown, labelled),
                )
                found.append([(r.value, r.low <= truth <= r.high, r.high - r.low) for r in rates])
            means = np.mean(found, axis=0)
            cells = [f"{rate:.1%} | {held:.1%} | {100 * width:.0f}" for rate, held, width in means]
            print(f"| {name} | {truth:.0%} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
