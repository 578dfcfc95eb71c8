"""How well triage covers rare failures, keeps to its false-alarm rate and measures its misses.

    .venv/bin/python benchmarks/triage.py simulated PROJECT [--episodes N] [--seeds N]
    .venv/bin/python benchmarks/triage.py ur3 dataset.xlsx

PROJECT is a demo's folder. Its first release runs on its cell's default site, and each seed draws
2,000 of those simulated episodes. Annotators' marks are those of a batch picked from the others,
with the simulated annotators' error of two frames. The workbook is UR3 CobotOps, from the UCI
repository.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np
from scipy.stats import binomtest

from robot_flywheel.episodes.episode import Episode, Floats, Ints, Mask
from robot_flywheel.episodes.mapping import TableMapping
from robot_flywheel.episodes.opening import open_recording
from robot_flywheel.episodes.recording import Recording
from robot_flywheel.robot.release import load_release
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.sim_site.description import default_site_file, load_site
from robot_flywheel.sim_site.line import Line
from robot_flywheel.state.project import Project
from robot_flywheel.stats.rates import auroc
from robot_flywheel.triage.audit import KNOWN, Audit
from robot_flywheel.triage.pool import Pool
from robot_flywheel.triage.recording import rank_recording
from robot_flywheel.triage.score import Scores, score
from robot_flywheel.triage.select import Pick, select
from robot_flywheel.triage.settings import TriageSettings
from robot_flywheel.triage.signals import Signals, measure
from robot_flywheel.value.model import ValueModel

EPISODES, AUDITS_PER_SEED, BOOTSTRAPS, FOLDS, BLOCK = 2000, 200, 2000, 5, 10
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
    project = Project(folder)
    assert project.settings.simulation, "It needs a demo's folder."
    store, site = project.store, load_site(default_site_file(project.settings.simulation.cell))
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


def triaged(
    world: Simulated, pool: Pool, seed: int, learns: bool = True
) -> tuple[Scores, list[Pick]]:
    scores = score(pool, SETTINGS.false_alarm_rate, seed, learns)
    picks = select(pool, scores, SETTINGS, seed, lambda ids: [world.episodes[int(i)] for i in ids])
    return scores, picks


def value_skills(world: Simulated, pool: Pool, seed: int) -> dict[str, float]:
    episodes = [world.episodes[int(name)] for name in pool.ids]
    value = ValueModel(compress(zip(episodes, pool.succeeded, strict=True), ~pool.held_out), seed)
    return value.metrics()


def marks_from(world: Simulated, pool: Pool, seed: int) -> dict[str, int]:
    rng, picks = np.random.default_rng(seed), triaged(world, pool, seed, learns=False)[1]
    return {
        str(row): int(np.clip(onset + rng.normal(0, 2), 0, len(world.episodes[row]) - 1))
        for row in (int(pick.episode) for pick in picks)
        if not world.success[row] and (onset := world.onsets[row]) is not None
    }


def one_seed(world: Simulated, checked: bool, seed: int) -> dict[str, float]:
    rng, logged = np.random.default_rng(seed), world.success if checked else world.reported
    rows, others = np.split(rng.permutation(len(logged)), [EPISODES])
    pool, failed = pool_of(world, rows, logged, checked), ~world.success[rows]
    marks = marks_from(world, pool_of(world, others[:EPISODES], logged, checked), seed)
    scores, picks = triaged(world, replace(pool, onsets=marks), seed)
    unlearnt, unmarked = triaged(world, pool, seed, learns=False)

    def kinds(among: Ints | list[int]) -> int:
        return len({world.conditions[row] for row in among if not world.success[row]} & world.rare)

    def at_random(count: int) -> float:
        logged_failures = rows[pool.failed & pool.rankable]
        return float(
            np.mean([kinds(rng.choice(logged_failures, count, False)) for _ in range(200)])
        )

    def corrected(batch: list[Pick]) -> list[int]:
        return [int(pick.episode) for pick in batch if pick.correct]

    def near(batch: list[Pick], guess: Callable[[Pick], float | None]) -> float:
        errors = [
            frame - onset
            for pick in batch
            if pick.frame is not None
            and not world.success[row := int(pick.episode)]
            and (onset := world.onsets[row]) is not None
            and (frame := guess(pick)) is not None
        ]
        return float(np.mean(np.abs(errors) <= NEAR_FRAMES))

    def blind_auroc(values: Floats) -> float:
        return auroc((values - pool.failed)[pool.held_out], failed[pool.held_out]) or 0

    present, usual = kinds(rows), float(np.median(list(marks.values())))
    return {
        "rare kinds in the batch": kinds([int(pick.episode) for pick in picks]) / present,
        "  in as many random logged failures": at_random(len(picks)) / present,
        "rare kinds corrected": kinds(corrected(picks)) / present,
        "  in as many random corrections": at_random(SETTINGS.correction_budget) / present,
        "false alarms among held-out successes": scores.flagged[pool.held_out & ~failed].mean(),
        "failures missed": (~scores.flagged)[failed].mean(),
        "AUROC of held-out episodes, without logs": blind_auroc(scores.values),
        "  AUROC with no learning": blind_auroc(unlearnt.values),
        "onsets within 10 frames, with marks": near(picks, lambda pick: pick.frame),
        "  with no marks": near(unmarked, lambda pick: pick.frame),
        "  guessing the marks' median": near(picks, lambda _: usual),
        "  marks": len(marks),
        **value_skills(world, pool, seed),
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


def simulated_site(folder: Path, count: int, seeds: int) -> None:
    world = simulate(folder, count)
    print(f"{count:,} simulated episodes, {1 - world.success.mean():.1%} of them failures")
    for checked in (True, False):
        print("With end-of-line results:" if checked else "With only the robot's own reports:")
        figures = defaultdict(list)
        for seed in range(seeds):
            for name, value in one_seed(world, checked, seed).items():
                figures[name].append(value)
        for name, values in figures.items():
            error = np.std(values, ddof=1) / np.sqrt(seeds)
            print(f"  {name:44}{np.mean(values):.3f}, standard error {error:.3f}")


class _Partly:
    """A recording in which only some episodes have an outcome."""

    findings = ()

    def __init__(self, episodes: list[Episode], failed: Mask, hidden: Mask) -> None:
        self._episodes = [
            replace(one, reported_success=None if hide else not bad)
            for one, bad, hide in zip(episodes, failed.tolist(), hidden, strict=True)
        ]

    def episodes(self) -> list[Episode]:
        return self._episodes


def ur3(workbook: Path) -> None:
    labels = ["Robot_ProtectiveStop", "grip_lost"]
    sensors = ["Current_*", "Temperature_*", "Speed_*", "Tool_current"]

    def mapping(columns: list[str]) -> TableMapping:
        return TableMapping(time="Timestamp", episode="cycle", observations={"state": columns})

    episodes = list(open_recording(workbook, mapping(sensors)).episodes())
    # Unchecked, since attempts with the same labels would pass for duplicates.
    labelled = open_recording(workbook, mapping(labels)).unchecked()
    stops = {
        e.index: e.observations["observation.state"] for e in labelled if isinstance(e, Episode)
    }
    failed = np.array([(stops[one.index] > 0).any() for one in episodes])

    def cross_validated(folds: Ints) -> Floats:
        """Each attempt's score when its whole fold has no outcome."""
        found = np.zeros(len(folds))
        for hidden in (folds == fold for fold in np.unique(folds)):
            partly = cast(Recording, _Partly(episodes, failed, hidden))
            scores = rank_recording(partly, 0, SETTINGS.false_alarm_rate, str(workbook)).scores
            found[hidden] = np.array(list(scores.values()))[hidden]
        return found

    rng, order = np.random.default_rng(0), np.arange(len(failed))
    in_time, duration = order * FOLDS // len(order), [np.ptp(one.timestamps) for one in episodes]
    scores = {
        "duration alone": np.array(duration),
        "triage with no outcomes": cross_validated(0 * order),
        "triage, folds of whole attempts": cross_validated(rng.permutation(in_time)),
        "triage, folds of consecutive attempts": cross_validated(in_time),
    }

    def areas(rows: Ints) -> Floats:
        return np.array([auroc(values[rows], failed[rows]) for values in scores.values()])

    # Neighbours share their conditions, so they are drawn together.
    blocks = np.array_split(order, len(order) // BLOCK)
    draws = rng.integers(len(blocks), size=(BOOTSTRAPS, len(blocks)))
    drawn = np.array([areas(np.concatenate([blocks[at] for at in one])) for one in draws])
    print(f"{len(failed)} attempts, {failed.sum()} with a stop or a lost grip. AUROC:")
    for name, area, own in zip(scores, whole := areas(order), drawn.T, strict=True):
        low, high = np.percentile(own - drawn[:, 0], [2.5, 97.5])
        gain = f"{area - whole[0]:+.3f} ({low:+.3f} to {high:+.3f})"
        print(f"  {name:40}{area:.3f}, over duration {gain}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", choices=["simulated", "ur3"])
    parser.add_argument("path", type=Path)
    parser.add_argument("--episodes", type=int, default=4000)
    parser.add_argument("--seeds", type=int, default=10)
    given = parser.parse_args()
    if given.episodes < 2 * EPISODES:
        parser.error(f"--episodes must be at least {2 * EPISODES}.")
    if given.data == "ur3":
        ur3(given.path)
    else:
        simulated_site(given.path, given.episodes, given.seeds)
