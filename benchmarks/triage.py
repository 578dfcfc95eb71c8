"""How well triage covers rare failures, keeps to its false-alarm rate and measures its misses.

    .venv/bin/python benchmarks/triage.py simulated PROJECT [--episodes N]
    .venv/bin/python benchmarks/triage.py ur3 dataset.xlsx

PROJECT is a demo's folder. Its first release runs once on the default site, and each seed draws
2,000 of those simulated episodes. The workbook is UR3 CobotOps, from the UCI repository.
"""

import argparse
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.stats import binomtest

from robot_flywheel.episodes.episode import Episode, Ints, Mask
from robot_flywheel.episodes.mapping import TableMapping
from robot_flywheel.episodes.opening import open_recording
from robot_flywheel.robot.release import load_release
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.sim_site.description import default_site_file, load_site
from robot_flywheel.sim_site.line import Line
from robot_flywheel.state.project import Project
from robot_flywheel.stats.rates import auroc
from robot_flywheel.triage.audit import KNOWN, Audit
from robot_flywheel.triage.pool import Pool
from robot_flywheel.triage.recording import rank_recording
from robot_flywheel.triage.score import SIGNALS, Scores, score
from robot_flywheel.triage.select import select
from robot_flywheel.triage.settings import TriageSettings
from robot_flywheel.triage.signals import Signals, measure

SEEDS, EPISODES, AUDITS_PER_SEED, BOOTSTRAPS = 20, 2000, 200, 2000
SETTINGS = TriageSettings(label_budget=40, correction_budget=20)
RARE_SHARE, HOLDOUT_SHARE, NEAR_FRAMES = 0.03, 0.1, 10


class Simulated(NamedTuple):
    episodes: list[Episode]
    signals: Signals
    success: Mask
    reported: Mask
    conditions: np.ndarray
    onsets: list[int | None]
    rare: set[str]


def simulate(folder: Path, count: int) -> Simulated:
    store, site = Project(folder).store, load_site(default_site_file("pick-place"))
    line, names = Line(site, 1, 0, store, store), [f"triage-{n}" for n in range(count)]
    attempts, cell = line.run(load_release(store, "v1"), names), line.cell
    episodes = [attempt.episode for attempt in attempts]
    return Simulated(
        episodes,
        measure(episodes),
        np.array([attempt.success for attempt in attempts], bool),
        np.array([cell.reported_success(attempt) for attempt in attempts], bool),
        np.array(cell.conditions(cell.draw(Scenes.named(names, "site", line.seed)))),
        [cell.onset(attempt) for attempt in attempts],
        {name for name, one in site.faults["conditions"].items() if one["share"] <= RARE_SHARE},
    )


def pool_of(world: Simulated, rows: Ints, logged: Mask, checked: bool) -> Pool:
    everyone = np.ones(len(rows), bool)
    return Pool(
        ids=[str(row) for row in rows],
        groups=["v1"] * len(rows),
        signals=Signals(*(column[rows] for column in world.signals)),
        failed=~logged[rows],
        taken_over=~everyone,
        unnoticed=(world.reported & ~logged)[rows],
        succeeded=logged[rows],
        checked=everyone & checked,
        held_out=np.arange(len(rows)) < HOLDOUT_SHARE * len(rows),
        labelled=~everyone,
        auditable=everyone,
        correctable=everyone,
        low_priority=~everyone,
        strata=[KNOWN if checked else str(flag) for flag in world.reported[rows]],
    )


def one_seed(world: Simulated, checked: bool, seed: int) -> dict[str, float]:
    rng, logged = np.random.default_rng(seed), world.success if checked else world.reported
    rows = rng.choice(len(logged), EPISODES, replace=False)
    pool, failed = pool_of(world, rows, logged, checked), ~world.success[rows]
    scores = score(pool, SETTINGS.false_alarm_rate, seed)
    picks = select(pool, scores, SETTINGS, seed, lambda ids: [world.episodes[int(i)] for i in ids])

    def kinds(among: Ints | list[int]) -> int:
        return len({world.conditions[row] for row in among if not world.success[row]} & world.rare)

    def at_random(count: int) -> float:
        logged_failures = rows[pool.failed & pool.rankable]
        return float(
            np.mean([kinds(rng.choice(logged_failures, count, False)) for _ in range(200)])
        )

    timed = [
        (pick.frame, len(world.episodes[row]) // 2, world.onsets[row])
        for pick in picks
        if pick.frame is not None and world.onsets[row := int(pick.episode)] is not None
    ]
    pointed, middle, onsets = np.array(timed).T
    present, batch = kinds(rows), [int(pick.episode) for pick in picks]
    return {
        "rare kinds in the batch": kinds(batch) / present,
        "  in as many random logged failures": at_random(len(picks)) / present,
        "rare kinds corrected": kinds([int(p.episode) for p in picks if p.correct]) / present,
        "  in as many random corrections": at_random(SETTINGS.correction_budget) / present,
        "false alarms among held-out successes": scores.flagged[pool.held_out & ~failed].mean(),
        "failures missed": (~scores.flagged)[failed].mean(),
        "AUROC of the signals, without the logs": auroc(scores.values - pool.failed, failed) or 0,
        "moments within 0.5 s of the onset": np.mean(np.abs(pointed - onsets) <= NEAR_FRAMES),
        "  guessing the middle frame": np.mean(np.abs(middle - onsets) <= NEAR_FRAMES),
        **audits(scores, failed, 10, rng),
        **audits(scores, failed, 100, rng),
    }


def audits(scores: Scores, failed: Mask, size: int, rng: np.random.Generator) -> dict[str, float]:
    """Of those audits that hold a failure, labelled without error."""
    truth, covered, widths = (~scores.flagged)[failed].mean(), [], []
    exact: dict[tuple[int, int], float] = {}
    for _ in range(AUDITS_PER_SEED):
        drawn = rng.choice(len(failed), size, replace=False)
        flagged = {str(row): bool(scores.flagged[row]) for row in drawn}
        audit = Audit(thresholds={}, population=len(failed), flagged=flagged)
        if rate := audit.misses({str(row): failed[row] for row in drawn}).of_failures:
            counts = int((failed & ~scores.flagged)[drawn].sum()), int(failed[drawn].sum())
            if counts not in exact:
                exact[counts] = np.ptp(binomtest(*counts).proportion_ci())
            covered.append(rate.low <= truth <= rate.high)
            widths.append((rate.high - rate.low, exact[counts]))
    ours, theirs = np.mean(widths, axis=0)
    return {
        f"audit of {size}: coverage": float(np.mean(covered)),
        f"audit of {size}: width": ours,
        f"audit of {size}: Clopper-Pearson's width": theirs,
    }


def simulated_site(folder: Path, count: int) -> None:
    world = simulate(folder, count)
    print(f"{count:,} simulated episodes, {1 - world.success.mean():.1%} of them failures")
    for checked in (True, False):
        print("With end-of-line results:" if checked else "With only the robot's own reports:")
        figures = defaultdict(list)
        for seed in range(SEEDS):
            for name, value in one_seed(world, checked, seed).items():
                figures[name].append(value)
        for name, values in figures.items():
            error = np.std(values, ddof=1) / np.sqrt(SEEDS)
            print(f"  {name:44}{np.mean(values):.3f}, standard error {error:.3f}")


def ur3(workbook: Path) -> None:
    labels = ["Robot_ProtectiveStop", "grip_lost"]
    sensors = ["Current_*", "Temperature_*", "Speed_*", "Tool_current"]

    def mapping(columns: list[str]) -> TableMapping:
        return TableMapping(time="Timestamp", episode="cycle", observations={"state": columns})

    blind = open_recording(workbook, mapping(sensors))
    ranking = rank_recording(blind, 40, SETTINGS.false_alarm_rate, str(workbook))
    # Unchecked, since attempts with the same labels would pass for duplicates.
    labelled = open_recording(workbook, mapping(labels)).unchecked()
    by_id = {str(one.index): one for one in labelled if isinstance(one, Episode)}
    attempts = [by_id[episode] for episode in ranking.scores]
    failed = np.array([(one.observations["observation.state"] > 0).any() for one in attempts])
    ours = np.array(list(ranking.scores.values()))
    duration = np.array([np.ptp(one.timestamps) for one in attempts])

    def areas(rows: Ints) -> list[float]:
        first, second = (auroc(values[rows], failed[rows]) or 0 for values in (ours, duration))
        return [first, second, first - second]

    draws = np.random.default_rng(0).integers(len(failed), size=(BOOTSTRAPS, len(failed)))
    lows, highs = np.percentile([areas(rows) for rows in draws], [2.5, 97.5], axis=0)
    print(f"{len(by_id)} attempts, {len(ours)} scored, {failed.sum()} with a stop or a lost grip")
    names, whole = ("triage", "duration alone", "difference"), areas(np.arange(len(failed)))
    for name, area, low, high in zip(names, whole, lows, highs, strict=True):
        print(f"  AUROC, {name}: {area:.3f} ({low:.3f} to {high:.3f})")
    for signal, added in zip(SIGNALS, ranking.evidence.T, strict=True):
        print(f"  AUROC, the score's term for {signal}: {auroc(added, failed):.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", choices=["simulated", "ur3"])
    parser.add_argument("path", type=Path)
    parser.add_argument("--episodes", type=int, default=6000)
    given = parser.parse_args()
    if given.data == "ur3":
        ur3(given.path)
    else:
        simulated_site(given.path, given.episodes)
