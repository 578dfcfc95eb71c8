"""How soon the monitor flags pad wear at the simulated site, and how often it cries wolf.

    .venv/bin/python benchmarks/watch.py DEMO [--release v2] [--runs 200] [--years 100]

The release is rolled out on the simulated site once at each of several levels of wear, on the same
scenes and without the product that arrives later. A run draws its episodes from those pools,
between the two levels nearest to the wear of the moment. The pads are new when a run begins, and
the monitor knows nothing. It is given each hour's episodes at the end of that hour.
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from itertools import groupby, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from robot_flywheel.config.monitoring import MonitorSettings
from robot_flywheel.monitoring.signals import Change, Reading, Signals
from robot_flywheel.monitoring.summaries import summarise
from robot_flywheel.robot.release import Release, load_release
from robot_flywheel.sim.rollout import Run
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.sim_site.description import default_site_file, load_site
from robot_flywheel.state.project import Project
from robot_flywheel.stats.rates import exact_rate

SITE = load_site(default_site_file("pick-place"))
A_QUARTER, HOURS_A_QUARTER, FALL, FAST = 500, 2191.5, 0.10, 0.12
LEVEL, SCENES = 0.05, 2000
"""The pools are this far apart in the logarithm of friction, and this large."""
BUDGET = MonitorSettings().false_alarms_a_year


class Pool(NamedTuple):
    failed: np.ndarray
    taken_over: np.ndarray
    summaries: np.ndarray
    products: list[str]


def roll_out(release: Release, level: int, seed: int) -> Pool:
    worn = SITE.but(faults=SITE.faults | {"pad_wear_per_quarter": 1 - np.exp(-LEVEL * level)})
    cell = worn.cell_in(2)
    scenes = cell.draw(Scenes.named([str(one) for one in range(SCENES)], "watch", seed))
    attempts = Run(cell, release.policy)(scenes, workers=1)
    return Pool(
        np.array([[not attempt.success] for attempt in attempts]),
        np.array([[attempt.episode.takeover.any()] for attempt in attempts]),
        np.array([summarise(attempt.episode, cell.channels) for attempt in attempts]),
        cell.products(scenes),
    )


def changes(
    pools: list[Pool], levels: np.ndarray, rng: np.random.Generator
) -> Iterator[tuple[Change, int]]:
    """One run, with an episode for each of `levels`. Each alarm comes with the episodes so far."""
    count, name, signals = len(levels), rng.integers(2**62), Signals()
    hours = np.sort(rng.random(count) * count / A_QUARTER * HOURS_A_QUARTER).astype(int).tolist()
    drawn = (levels + rng.random(count)).astype(int).clip(max=len(pools) - 1)
    scenes, robots = rng.integers(SCENES, size=count), rng.choice(SITE.robots, count).tolist()
    for hour, group in groupby(range(count), hours.__getitem__):
        rows = list(group)
        for part, signal in enumerate(("success", "takeovers", "drift")):
            readings = [
                Reading(
                    *(row, f"{name}-{row}", hour // 24, "", robots[row]),
                    kind=pools[0].products[scenes[row]],
                    values=pools[drawn[row]][part][scenes[row]],
                )
                for row in rows
            ]
            for change in signals.add(signal, readings, BUDGET):
                yield change, rows[-1]


def wear(
    pools: list[Pool], rate: float, steady: int, runs: int, seed: int, unworn: list[list[int]]
) -> str:
    """Wear begins after `steady` quarters. `unworn` has the false alarms of runs with none."""
    success = np.array([1 - pool.failed.mean() for pool in pools])
    an_episode, start = -np.log(1 - rate) / LEVEL / A_QUARTER, steady * A_QUARTER
    levels = np.pad(np.arange(0, len(pools) - 1, an_episode), (start, 0))
    fallen = success[0] - np.interp(levels, range(len(pools)), success)
    levels = levels[: np.argmax(fallen >= FALL)]
    flagged = []
    for run in range(runs):
        alarms = changes(pools, levels, np.random.default_rng([seed, 1, run]))
        flagged += islice(((change, row) for change, row in alarms if row >= start), 1)
    share = exact_rate(len(flagged), runs)
    by_chance = np.mean([any(start <= row < len(levels) for row in run) for run in unworn])
    falls = [100 * fallen[row] for _, row in flagged] or [np.nan]
    fired = Counter(change.signal for change, _ in flagged).most_common()
    return (
        f"| {rate:.0%} | {steady} | {(len(levels) - start) / A_QUARTER:.1f} "
        f"| {share.value:.1%} ({share.low:.0%} to {share.high:.0%}) | {by_chance:.0%} "
        f"| {np.median(falls):.1f} | {', '.join(f'{signal} {count}' for signal, count in fired)} |"
    )


def false_alarms(pools: list[Pool], years: int, seed: int) -> tuple[str, list[list[int]]]:
    """Runs of two years each, and the episodes at which they raised alarms."""
    unworn, runs = np.zeros(8 * A_QUARTER), max(years // 2, 1)
    rngs = (np.random.default_rng([seed, 0, run]) for run in range(runs))
    alarms = [list(changes(pools[:1], unworn, rng)) for rng in rngs]
    fired = Counter(change.signal for run in alarms for change, _ in run)
    line = (
        f"No wear: {fired.total()} alarms in {2 * runs} years, {fired.total() / (2 * runs):.2f} a "
        f"year against a budget of {BUDGET}: {dict(fired)}"
    )
    return line, [[row for _, row in run] for run in alarms]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("demo", type=Path)
    parser.add_argument("--release", help="by default, the one in production")
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--years", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    project = Project(given.demo)
    version = given.release or project.record().deployment.production
    release = load_release(project.store, version)
    pools = [roll_out(release, 0, given.seed)]
    while pools[-1].failed.mean() < pools[0].failed.mean() + FALL + 0.005:
        if pools[0].failed.mean() > 0.85:
            raise SystemExit(f"{version} hardly ever succeeds. Name another with --release.")
        pools.append(roll_out(release, len(pools), given.seed))
    print(f"{version}, success by level:", *(f"{1 - pool.failed.mean():.1%}" for pool in pools))
    line, unworn = false_alarms(pools, given.years, given.seed)
    print(line, flush=True)
    print("| wear a quarter | steady quarters first | quarters to fall 10 points ", end="")
    print("| flagged by then | with no wear | median points fallen | first signal |")
    print("|---" * 7 + "|")
    for rate, steady in ((SITE.faults["pad_wear_per_quarter"], 0), (FAST, 0), (FAST, 2)):
        print(wear(pools, rate, steady, given.runs, given.seed, unworn), flush=True)


if __name__ == "__main__":
    main()
