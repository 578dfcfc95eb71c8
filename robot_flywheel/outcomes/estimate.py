"""A success rate from results, the robot's own flag, and an audit by annotators who err.

Episodes with a result are counted. The others are grouped by their flag, and each group's rate is
learnt from the audit items that fell in it. A label is evidence and not truth: each annotator has
two error rates, which gold items, second opinions and the flag reveal. Gibbs sampling draws the
true outcomes, the error rates and the groups' rates by turns, and the interval is the posterior's.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.special import expit, logit

from robot_flywheel.episodes.episode import Floats
from robot_flywheel.stats.rates import Rate, exact_rate

Flag: TypeAlias = bool | str | None
"""What the robot logged. Where it logged nothing, a name tells apart the samples of audits."""

_CHAINS, _BURN_IN, _KEPT = 100, 40, 40
_RATE_PRIOR: dict[Flag, tuple[float, float]] = {True: (1, 0.5), False: (0.5, 1), None: (0.5, 0.5)}
"""Successes and failures. A flag is given the weight of half an audit item."""
_ERROR_PRIOR = (0.5, 6.0)
"""Wrong and right labels: 4% wrong is typical, and one annotator in twenty passes 28%."""
_SHARED = 0.5
"""What a label of a failure says of the annotator's errors on successes, and the other way."""


class Labelled(NamedTuple):
    """An episode that annotators saw in this period."""

    votes: tuple[tuple[str, bool], ...]
    """Each annotator, and whether they saw a success."""
    flag: Flag = None
    audited: bool = False
    """It has no result, and was drawn at random among those with its flag."""
    truth: bool | None = None
    """From an expert or the line, if either has said."""


def estimate_rate(
    *,
    successes: int = 0,
    failures: int = 0,
    takeovers: int = 0,
    unknown: Mapping[Flag, int] = {},
    unaudited: Mapping[Flag, int] = {},
    labelled: Sequence[Labelled] = (),
) -> Rate | None:
    """The rate with its 95% interval, or None if there is no data on the autonomous attempts.

    `unknown` is how many attempts of each flag have no result, and `unaudited` how many more the
    audit could not have drawn. Attempts that the audit does not cover may lack a result for a
    reason, such as a dropped part. So the interval allows for all of them failing, or none. The
    estimate assumes that they are like the rest, unless the robot reported them as failures.
    """
    audit = [one for one in labelled if one.audited]
    sampled = Counter({f: n for f, n in unknown.items() if any(one.flag == f for one in audit)})
    unmeasured = Counter(unknown) + Counter(unaudited) - sampled
    known, alone = successes + failures + takeovers, successes + failures + sampled.total()
    total = known + sampled.total() + unmeasured.total()
    if not alone and (unmeasured or not takeovers):
        return None
    if not audit:
        worst, best = (exact_rate(successes + more, total) for more in (0, unmeasured.total()))
        assert worst and best
        expected, low, high = float(successes), worst.low, best.high
    elif not (known or unmeasured) and len(sampled) == 1 and not _can_check(labelled):
        return exact_rate(sum(one.votes[0][1] for one in audit), len(audit))
    else:
        rng = np.random.default_rng(0)
        rates = _sample_rates(tuple(labelled), tuple(sampled))
        # One more unmeasured attempt makes this Clopper-Pearson's interval when all are counted.
        counts = [successes, failures + takeovers, unmeasured.total() + 1, *sampled.values()]
        shares = rng.gamma(counts, size=(len(rates), len(counts)))
        shares /= shares.sum(axis=1, keepdims=True)
        least = shares[:, 0] + (shares[:, 3:] * rates).sum(axis=1)
        expected = successes + float(np.median(rates @ list(sampled.values())))
        low, high = (
            float(np.quantile(least, 0.025)),
            float(np.quantile(least + shares[:, 2], 0.975)),
        )
    value = expected / max(alone, 1) * (1 - (takeovers + unmeasured[False]) / total)
    return Rate(value=value, low=min(low, value), high=max(high, value), n=known + len(audit))


def _can_check(labelled: Sequence[Labelled]) -> bool:
    """Whether anything could show a label to be wrong. If not, labels are assumed correct."""
    return any(
        len(o.votes) > 1 or isinstance(o.flag, bool) or o.truth is not None for o in labelled
    )


@lru_cache(16)  # a task's weeks all ask about the same labels
def _sample_rates(labelled: Sequence[Labelled], flags: Sequence[Flag]) -> Floats:
    """(draws, flags): the success rate among the audited episodes of each flag.

    Episodes that triage picked have rates of their own, so they say nothing of production's.
    """
    alike = Counter(one._replace(votes=tuple(sorted(one.votes))) for one in labelled)
    rng = np.random.default_rng(1)
    people = sorted({name for one in alike for name, _ in one.votes})
    groups = [(True, flag) for flag in flags] + [(False, flag) for flag in _RATE_PRIOR]
    priors = [_RATE_PRIOR.get(flag, _RATE_PRIOR[None]) for _, flag in groups]
    member = np.array([[(one.audited, one.flag) == group for group in groups] for one in alike])
    # (what was said: failure or success, kinds of episode, people)
    said = np.array(
        [[[(who, good) in one.votes for who in people] for one in alike] for good in (0, 1)], float
    )
    count, prior = np.array(list(alike.values())), np.array(priors).T
    truth = np.array([np.nan if one.truth is None else one.truth for one in alike], float)

    odds, draws = np.tile(3 * (said[1] - said[0]).sum(axis=1), (_CHAINS, 1)), []
    for _ in range(_BURN_IN + _KEPT):
        good = rng.binomial(count, np.where(np.isnan(truth), expit(odds), truth))
        bad = count - good
        rate = _beta(rng, prior[0] + good @ member, prior[1] + bad @ member)
        wrong, right = (
            np.stack([good @ said[0], bad @ said[1]]),
            np.stack([good @ said[1], bad @ said[0]]),
        )
        false_alarm, miss = _beta(
            rng,
            _ERROR_PRIOR[0] + wrong + _SHARED * wrong[::-1],
            _ERROR_PRIOR[1] + right + _SHARED * right[::-1],
        )
        odds = (
            logit(rate) @ member.T
            + np.log((1 - false_alarm) / miss) @ said[1].T
            + np.log(false_alarm / (1 - miss)) @ said[0].T
        )
        draws.append(rate[:, : len(flags)])
    return np.concatenate(draws[_BURN_IN:])


def _beta(rng: np.random.Generator, a: Floats, b: Floats) -> Floats:
    return rng.beta(a, b).clip(1e-9, 1 - 1e-9)
