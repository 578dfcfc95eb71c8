"""Each policy's rate and, for two of them, a verdict in each group."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from math import ceil, floor, fsum

import numpy as np

from robot_flywheel.compare.paired import HORIZON, Pairs, decide, more_pairs, pair_up
from robot_flywheel.compare.reading import Layout, Trial, name_key, read_trials
from robot_flywheel.compare.results import Comparison, Findings, PolicyRate
from robot_flywheel.compare.unpaired import p_values, trials_needed
from robot_flywheel.errors import InputError, choices
from robot_flywheel.stats.difference import minus
from robot_flywheel.stats.rates import exact_rate

MAX_RATES = 200
MAX_SHIFT = 0.05
"""The share of a policy's trials that may be of other tasks than the other policy's."""


def compare_sheets(
    files: Mapping[str, bytes],
    layout: Layout,
    compared: tuple[str, str] | None = None,
    alpha: float = 0.05,
    max_trials: int | None = None,
) -> Findings:
    """`compared` are the baseline and the candidate. Without them there are only rates."""
    if not 0 < alpha < 0.5:
        raise InputError(f"--alpha is {alpha:g}. Give a share above 0 and below 0.5, such as 0.05.")
    if compared and name_key(compared[0]) == name_key(compared[1]):
        raise InputError(f"The baseline and candidate are both {compared[0]!r}. Name two policies.")
    trials, warnings = read_trials(files, layout, compared or ())
    if compared:
        compared = _policy(compared[0], trials), _policy(compared[1], trials)
        # A misspelt name would otherwise lose its trials unseen.
        if others := Counter(trial.policy for trial in trials if trial.policy not in compared):
            tally = ", ".join(f"{name!r} {count}" for name, count in others.most_common()[-20:])
            warnings.append(f"Trials of other policies are left out: {tally}.")
        trials = [trial for trial in trials if trial.policy in compared]
    if unscored := sum(trial.score is None for trial in trials):
        warnings.append(
            f"Trials with no outcome are left out: {unscored}. Mark any that had started `aborted`."
        )
    runs: dict[tuple[str | None, str], list[Trial]] = defaultdict(list)
    for trial in trials:
        if trial.score is not None:
            runs[trial.group, trial.policy].append(trial)
    if len(runs) > MAX_RATES:
        raise InputError(
            f"The policies and groups make {len(runs):,} rates, and the limit is {MAX_RATES}. "
            "Check the columns given as --policy and --by."
        )
    groups = list(dict.fromkeys(trial.group for trial in trials))
    policies = compared or sorted({policy for _, policy in runs})
    rates = [_rate(runs[g, policy]) for g in groups for policy in policies if (g, policy) in runs]
    comparisons = []
    if compared:
        for group in groups:
            baseline_runs, candidate_runs = runs[group, compared[0]], runs[group, compared[1]]
            comparisons.append(
                _compare(baseline_runs, candidate_runs, alpha, max_trials).but(group=group)
            )
    if (count := len(comparisons)) > 1:
        warnings.append(
            f"Each of the {count} groups is tested at alpha {alpha:g}, so a wrong `better` in some "
            f"group has a chance of up to {min(1, count * alpha):.2g}. To act on any one group, "
            f"give --alpha {alpha / count:.3g}."
        )
    return Findings(
        baseline=compared[0] if compared else None,
        candidate=compared[1] if compared else None,
        alpha=alpha,
        graded=any(trial.score not in (None, 0, 1) for trial in trials),
        rates=tuple(rates),
        comparisons=tuple(comparisons),
        warnings=tuple(warnings),
    )


def _policy(name: str, trials: Sequence[Trial]) -> str:
    known = {name_key(policy): policy for policy in sorted({trial.policy for trial in trials})}
    if name_key(name) not in known:
        raise InputError(f"No trial is of the policy {name!r}. {choices(name, known.values())}")
    return known[name_key(name)]


def _rate(trials: Sequence[Trial]) -> PolicyRate:
    """A graded total is rounded outwards and taken as successes, which vary the most."""
    total, n = fsum(trial.score or 0 for trial in trials), len(trials)
    below, above = exact_rate(floor(total), n), exact_rate(ceil(total), n)
    assert below is not None
    assert above is not None
    return PolicyRate(
        group=trials[0].group,
        policy=trials[0].policy,
        value=total / n,
        low=below.low,
        high=above.high,
        n=n,
        successes=sum(trial.score == 1 for trial in trials),
        aborted=sum(trial.aborted for trial in trials),
    )


def _compare(
    baseline_runs: list[Trial], candidate_runs: list[Trial], alpha: float, limit: int | None
) -> Comparison:
    if not baseline_runs or not candidate_runs:
        return Comparison(group=None, warnings=("A policy has no outcome to compare.",))
    if problem := _other_tasks(baseline_runs, candidate_runs):
        return Comparison(group=None, warnings=(problem,))
    pairs = pair_up(baseline_runs, candidate_runs)
    # A few scenes shared by accident must not decide for all the rest.
    matched = len(baseline_runs) + len(candidate_runs) - pairs.unmatched
    if matched >= min(len(baseline_runs), len(candidate_runs)):
        found = _paired(pairs, alpha, limit)
    else:
        found = _unpaired(baseline_runs, candidate_runs, alpha, limit)
    return found.but(gap=minus(_rate(candidate_runs), _rate(baseline_runs)))


def _other_tasks(baseline_runs: list[Trial], candidate_runs: list[Trial]) -> str | None:
    """Summed over tasks, the policy that ran more of the easy ones would look the better."""
    mixes = [Counter(trial.task for trial in side) for side in (baseline_runs, candidate_runs)]
    if any("" in mix for mix in mixes):
        return None
    shares = {
        t: (mixes[0][t] / len(baseline_runs), mixes[1][t] / len(candidate_runs))
        for t in mixes[0] | mixes[1]
    }
    if sum(abs(a - b) for a, b in shares.values()) / 2 <= MAX_SHIFT:
        return None
    task = max(shares, key=lambda task: abs(shares[task][0] - shares[task][1]))
    return (
        f"The policies ran different mixes of tasks, so their totals cannot be compared: {task!r} "
        f"is {shares[task][0]:.0%} of the baseline's trials and {shares[task][1]:.0%} of the "
        "candidate's. Give --by task."
    )


def _paired(pairs: Pairs, alpha: float, limit: int | None) -> Comparison:
    stop = decide(pairs.differences, alpha, limit)
    tested = pairs.differences if stop.warning else pairs.differences[:limit]
    more = None if stop.stopped_at else more_pairs(tested, alpha)
    warnings = [stop.warning] if stop.warning else []
    if pairs.repeated:
        warnings.append(
            f"Scenes run more than once by a policy: {pairs.repeated}. Each counts as one pair, by "
            "its mean, and the intervals may be too narrow. If another column tells them apart, "
            "give it as --by, or give both columns as --scene. If every trial was set up afresh, "
            "give --unpaired."
        )
    if pairs.unmatched:
        warnings.append(
            f"Trials with no partner in their scene are left out of the test: {pairs.unmatched}. "
            "If a partner was aborted, enter it: dropping failures biases the verdict."
        )
    if limit and not stop.stopped_at and len(tested) >= limit:
        later = len(pairs.differences) - len(tested)
        unused = f" Later pairs count in the rates and the gap only: {later}." if later else ""
        warnings.append(f"The test ended at --max-trials {limit}.{unused}")
    elif limit and not stop.stopped_at and len(tested) + (more or HORIZON) > limit:
        warnings.append(f"A verdict is unlikely within --max-trials {limit}.")
    return Comparison(
        group=None,
        verdict=stop.verdict,
        stopped_at=stop.stopped_at,
        paired=True,
        pairs=len(pairs.differences),
        wins=int((pairs.differences > 0).sum()),
        losses=int((pairs.differences < 0).sum()),
        more_trials=more,
        warnings=tuple(warnings),
        differences=tuple(tested),
    )


def _unpaired(
    baseline_runs: list[Trial], candidate_runs: list[Trial], alpha: float, limit: int | None
) -> Comparison:
    baseline, candidate = (
        np.sort([trial.score or 0.0 for trial in side]) for side in (baseline_runs, candidate_runs)
    )
    p = p_values(baseline, candidate)
    warnings = [
        "The trials are not paired by scene, so a change of day, lighting, objects or operator "
        "can pass for a difference between policies (confounding). The test holds only if the "
        "number of trials was fixed beforehand. If a column names shared scenes, give --scene."
    ]
    if limit and max(len(baseline_runs), len(candidate_runs)) > limit:
        warnings.append(f"Unpaired trials have no trusted order, so those past {limit} count too.")
    found = Comparison(group=None, p_value=min(p), warnings=tuple(warnings))
    if min(p) <= alpha:
        return found.but(verdict="better" if p.better < p.worse else "worse")
    more = trials_needed(baseline, candidate, alpha)
    return found.but(more_trials=more if more and more <= HORIZON else None)
