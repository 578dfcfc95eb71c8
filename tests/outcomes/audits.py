"""A quarter's batch on a line with no end-of-line check, with known truth."""

from collections import Counter

import numpy as np

from robot_flywheel.outcomes.estimate import Labelled

ERRORS = {"ana": 0.03, "ben": 0.05, "drifting": 0.22}


def simulated_audit(rng, rate, flag, errors=ERRORS, episodes=800, audits=20, picks=54, gold=6):
    """The flags' counts, the labelled episodes, and the audit's own labels.

    `flag` is the share of failures that the robot misses and of successes that it disowns.
    """
    success = rng.random(episodes) < rate
    flags = [None] * episodes
    if flag:
        flags = (success ^ (rng.random(episodes) < np.where(success, flag[1], flag[0]))).tolist()

    def votes(good):
        people = rng.permutation(list(errors))[: 1 + (rng.random() < 0.1)].tolist()
        return tuple((name, bool(good) != (rng.random() < errors[name])) for name in people)

    # Triage takes what the robot calls a failure, and then what looks bad.
    looks = rng.normal(size=episodes) + ~success + 9 * np.array([one is False for one in flags])
    picked = audits + np.argsort(-looks[audits:])[:picks]
    labelled = [
        Labelled(votes(success[n]), flags[n], n < audits) for n in [*range(audits), *picked]
    ]
    labelled += [Labelled(votes(good), truth=good) for good in (rng.random(gold) < 0.3).tolist()]
    return Counter(flags), labelled, [one.votes[0][1] for one in labelled[:audits]]
