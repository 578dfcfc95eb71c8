"""Triage and the gate with several tasks, against the same with the tasks hidden.

    .venv/bin/python benchmarks/multitask.py triage [--first-seed N]
    .venv/bin/python benchmarks/multitask.py gate

All data is made up. Six joints follow a path that belongs to the task. One episode in eight has a
fault that no log reports: a pause, a joint that goes off course, or an early end.
"""

import argparse
from collections import Counter

import numpy as np

from robot_flywheel.episodes.episode import Episode
from robot_flywheel.evaluation.gate import rule
from robot_flywheel.evaluation.pairs import Outcomes
from robot_flywheel.evaluation.settings import EvaluationSettings
from robot_flywheel.outcomes.incidents import INCIDENTS
from robot_flywheel.stats.rates import auroc
from robot_flywheel.triage.pool import Pool
from robot_flywheel.triage.score import score
from robot_flywheel.triage.signals import measure

SEEDS, FPS, FAULTY, GATE_RUNS = 5, 10, 1 / 8, 200
SECONDS = 6, 9, 20
MIXES = {
    "100, 100 and 100 episodes": (100, 100, 100),
    "200, 80 and 20": (200, 80, 20),
    "90, 27 and 8": (90, 27, 8),
    "90, 27 and 3": (90, 27, 3),
}
RATES = {
    "all three gain, 50% to 80%": ([0.5] * 3, [0.8] * 3),
    "two gain, 40% to 90%, and one stays at 80%": ([0.4, 0.4, 0.8], [0.9, 0.9, 0.8]),
    "two gain, 20% to 95%, and one falls from 90% to 30%": ([0.2, 0.2, 0.9], [0.95, 0.95, 0.3]),
    "none differs, at 70%": ([0.7] * 3, [0.7] * 3),
}


def attempt(
    waypoints: np.ndarray, seconds: float, faulty: bool, rng: np.random.Generator
) -> Episode:
    phase = np.linspace(0, 1, round(seconds * FPS * rng.lognormal(0, 0.1)))
    fault, at = rng.integers(3) if faulty else None, round(len(phase) * rng.uniform(0.4, 0.8))
    if fault == 0:
        phase = np.insert(phase, at, np.full(round(len(phase) * rng.uniform(0.1, 0.4)), phase[at]))
    points, knots = waypoints + rng.normal(0, 0.08, waypoints.shape), np.linspace(0, 1, 6)
    state = np.column_stack([np.interp(phase, knots, joint) for joint in points.T])
    if fault == 1:
        state[at:, rng.integers(6)] += np.linspace(0, rng.uniform(0.3, 1), len(state) - at)
    state = (state + rng.normal(0, 0.003, state.shape))[: at if fault == 2 else None]
    frames, state = np.arange(len(state)), state.astype(np.float32)
    return Episode(0, frames / FPS, {"observation.state": state}, state, frames < 0)


def triage_once(mix: tuple[int, ...], seed: int) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    paths, tasks = rng.uniform(-1, 1, (len(mix), 6, 6)), np.repeat(range(len(mix)), mix)
    faulty = rng.random(len(tasks)) < FAULTY
    signals = measure(
        attempt(paths[task], SECONDS[task], bad, rng)
        for task, bad in zip(tasks, faulty, strict=True)
    )
    ids, none, figures = list(map(str, range(len(tasks)))), np.zeros(len(tasks), bool), {}
    for name, texts in (("hidden", None), ("named", list(map(str, tasks))), ("free text", ids)):
        pool = Pool(ids, ["v1"] * len(ids), signals, *[none] * 10, ["all"] * len(ids), texts)
        values = score(pool, 0.05, seed).values
        figures[f"AUROC, {name}"] = auroc(values, faulty) or 0
        if name != "free text":
            last = (tasks == tasks[-1])[~faulty]
            figures[f"last task stands out, {name}"] = auroc(values[~faulty], last) or 0.5
    return figures


def triage(first_seed: int) -> None:
    """A task stands out by the AUROC of its good episodes against other good ones: 0.5 is fair."""
    for name, mix in MIXES.items():
        runs = [triage_once(mix, first_seed + seed) for seed in range(SEEDS)]
        print(name)
        for figure in sorted(runs[0]):
            values = [run[figure] for run in runs]
            print(f"  {figure:32}{np.mean(values):.2f} ({min(values):.2f} to {max(values):.2f})")


def gate_once(old: list[float], new: list[float], guard: str, seed: int) -> tuple[str, int]:
    """The first verdict, and its pair. Tasks take turns, and nobody records incidents."""
    rng, settings = np.random.default_rng(seed), EvaluationSettings()
    pairs = settings.max_trial_pairs
    tasks = np.concatenate([rng.permutation(len(old)) for _ in range(pairs)])[:pairs]
    success = (rng.random((pairs, 2)) < np.array([new, old]).T[tasks]).astype(float)
    slices = {str(task): tasks == task for task in range(len(old)) if guard != "hidden"}
    incidents = np.full((pairs, 2, len(INCIDENTS)), np.nan)
    must_clear = list(slices) if guard == "named" else []
    ruling = rule(Outcomes(success, incidents, slices, np.ones(pairs, bool), must_clear), settings)
    ends = [(one.vetoed_at, "rejected") for one in ruling.guards] + [(ruling.ready_at, "promoted")]
    ends += [(ruling.success.stopped_at, "rejected")] * (ruling.success.verdict == "worse")
    at, verdict = min(((at, verdict) for at, verdict in ends if at), default=(pairs, "open"))
    return verdict, at


def gate() -> None:
    for name, rates in RATES.items():
        print(name)
        for guard in ("hidden", "veto only", "named"):
            verdicts, pairs = zip(
                *(gate_once(*rates, guard, n) for n in range(GATE_RUNS)), strict=True
            )
            promoted = Counter(verdicts)["promoted"] / GATE_RUNS
            print(f"  {guard:10} promoted {promoted:.1%}, median {np.median(pairs):.0f} pairs")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["triage", "gate"])
    parser.add_argument("--first-seed", type=int, default=0)
    given = parser.parse_args()
    triage(given.first_seed) if given.what == "triage" else gate()
