"""How often the operators are called the limit, on made-up outcomes of one cycle.

    python -m benchmarks.operators

A scene is easy or hard. The policy always succeeds in an easy one, and in a hard one by luck.
Operators correct 40 of its failures, and try a second time if they fail. Each hard scene has its
own chance for them, so a second attempt mostly goes like the first. An equal candidate has 75 pairs
of trials.
"""

import numpy as np

from robot_flywheel.outcomes.rescue import rescue

SCENES, PAIRS = 40, 75
CASES = [
    *((0.75, 0.1, operators) for operators in (0.1, 0.15, 0.3, 0.45, 0.6)),
    *((0.75, 0.4, operators) for operators in (0.3, 0.4, 0.75)),
    (0.8, 0.8, 0.9),
    *((0.97, 0.1, operators) for operators in (0.1, 0.45, 0.95)),
]


def share_called_limit(policy: float, luck: float, operators: float, runs: int) -> float:
    """`luck` and `operators` are the chances of success in a scene that the policy has failed."""
    rng, called = np.random.default_rng(0), 0
    for _ in range(runs):
        tries = rng.random((SCENES, 2)) < rng.beta(operators, 1 - operators, (SCENES, 1))
        corrections = [[True] if first else [False, second] for first, second in tries.tolist()]
        hard = rng.random((PAIRS, 1)) < (1 - policy) / (1 - luck)
        found = rescue(corrections, [(~hard | (rng.random((PAIRS, 2)) < luck)).astype(float)])
        called += bool(found and found.is_limit)
    return called / runs


def main() -> None:
    print("| Policy | Alone, where it failed | Operators there | Called the limit |")
    print("|---" * 4 + "|")
    for case in CASES:
        cells = [*(f"{one:.0%}" for one in case), f"{share_called_limit(*case, runs=2000):.1%}"]
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
