"""The results of a study's runs, with intervals over seeds."""

from collections.abc import Mapping, Sequence
from statistics import mean, median

import numpy as np
from scipy.stats import t

from robot_flywheel.schema import Frozen
from robot_flywheel.study.strategy import StrategyRun


class Estimate(Frozen):
    """With its 95% interval, if there are two seeds or more."""

    value: float
    low: float | None = None
    high: float | None = None


class Row(Frozen):
    strategy: str
    success: list[Estimate]
    """The mean, for the first policy and after each cycle that every seed played."""
    median_success: list[float]
    lead: Estimate | None
    """Over the question's first strategy, seed by seed, after the last cycle that all played."""
    human_minutes_a_cycle: float
    cpu_s_a_cycle: float
    minutes_to_target: list[float | None]
    """By seed. None where it was not reached."""


class Ratio(Frozen):
    """The default's human effort to reach the target, over its best rival's."""

    rival: str
    ratio: Estimate
    unreached: dict[str, int]
    """Seeds on which either never got there. They count at what had been spent by the end."""


class Answer(Frozen):
    format_version: int = 1
    question: int
    title: str
    rows: list[Row]
    effort: Ratio | None = None


def estimate(values: Sequence[float]) -> Estimate:
    """Student's interval for the mean."""
    middle, count = float(np.mean(values)), len(values)
    if count < 2:
        return Estimate(value=middle)
    half = float(t.ppf(0.975, count - 1) * np.std(values, ddof=1) / count**0.5)
    return Estimate(value=middle, low=middle - half, high=middle + half)


def rows_of(runs: Mapping[str, Sequence[StrategyRun]]) -> list[Row]:
    """From each strategy's runs, in the same order of seeds."""
    rates = {
        name: np.array(list(zip(*([s.success for s in one.steps] for one in own), strict=False)))
        for name, own in runs.items()
    }
    baseline, rows = next(iter(rates.values())), list[Row]()
    last = min(map(len, rates.values())) - 1
    for name, own in runs.items():
        row = Row(
            strategy=name,
            success=[_as_rate(estimate(seeds)) for seeds in rates[name]],
            median_success=list(map(median, rates[name])),
            lead=estimate(rates[name][last] - baseline[last]) if rows else None,
            human_minutes_a_cycle=mean(c.steps[-1].human_minutes / (len(c.steps) - 1) for c in own),
            cpu_s_a_cycle=mean(c.steps[-1].cpu_s / (len(c.steps) - 1) for c in own),
            minutes_to_target=[one.at_target and one.at_target.human_minutes for one in own],
        )
        rows.append(row)
    return rows


def effort_ratio(runs: Mapping[str, Sequence[StrategyRun]]) -> Ratio | None:
    """The geometric mean over seeds. None if some first policy was at the target already."""
    spent = {
        name: np.array([(one.at_target or one.steps[-1]).human_minutes for one in own])
        for name, own in runs.items()
    }
    if not all(minutes.all() for minutes in spent.values()):
        return None
    ours, *rivals = runs
    best = min(rivals, key=lambda name: np.log([_least_needed(c) for c in runs[name]]).mean())
    logs = estimate(np.log(spent[ours] / spent[best]))
    return Ratio(
        rival=best,
        ratio=Estimate(**{name: np.exp(x) for name, x in logs if x is not None}),
        unreached={name: sum(not one.at_target for one in runs[name]) for name in (ours, best)},
    )


def _least_needed(strategy_run: StrategyRun) -> float:
    """Minutes to the target. One that has not got there would need another cycle at least."""
    before, last = (step.human_minutes for step in strategy_run.steps[-2:])
    return strategy_run.at_target.human_minutes if strategy_run.at_target else 2 * last - before


def _as_rate(rate: Estimate) -> Estimate:
    return Estimate(**{name: np.clip(x, 0, 1) for name, x in rate if x is not None})
