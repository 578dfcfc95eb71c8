"""The default against HG-DAgger, IWR and Sirius on Meta-World, through the gate. All simulated.

    python -m benchmarks.rivals FOLDER --python PYTHON_WITH_METAWORLD [--seeds 5 6] [--cycles 3]

A run stops early at 95%. The command resumes, and ends by writing results.md and results.png in
FOLDER, over every run there on those seeds. `--methods` with no name writes only those.
`--cycles 0` only prints the first release's success.

Every method has the same network, first policy, simulated data, operators and gate. The default
keeps all of its settings. A rival needs no labels, so its operators stand by ordinary work for the
minutes that the default spends on labels and corrections. Its real share is the best of three after
one cycle of pick-place, on a seed that is not reported: `--tune` finds them again. "Outcomes only"
has no people but for its trials, and explores.
"""

import argparse
import io
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from statistics import median

import numpy as np
from matplotlib.figure import Figure

from robot_flywheel.sim.rollout import cores
from robot_flywheel.sim_site.description import load_site
from robot_flywheel.study.questions import FRACTIONS, PUBLISHED
from robot_flywheel.study.run import TUNING_SEED, Study
from robot_flywheel.study.strategy import Method, Strategy, StrategyRun

TASKS = ("pick-place", "peg-insert-side", "coffee-pull")
SOUND = "hammer"
"""At a site with no fault, where the gate should promote nothing."""
SEEDS = (5, 6, 7, 8, 9)
TARGET = 0.9
DEFAULT = Strategy(name="the default", method=Method(gated=True))
ALONE = Strategy(name="outcomes only", method=Method(gated=True, outcomes_only=True))
REAL_FRACTIONS = {"HG-DAgger": 0.2, "IWR": 0.4, "Sirius": 0.2}
COLOURS = {DEFAULT.name: "#0072b2", ALONE.name: "#56b4e9"}
COLOURS |= {"HG-DAgger": "#d55e00", "IWR": "#009e73", "Sirius": "#cc79a7"}
MARKERS = {"HG-DAgger": "s", "IWR": "^", "Sirius": "v"}
"""Their lines often lie on one another."""
MINUTES = 100
"""In a cycle, trials aside. The default's 40 scenes take about 90, with second attempts."""
COPIES = 25
"""More than the default, which makes a step cheaper."""
ENVS = Path(__file__).with_name("metaworld_tasks.py").resolve()
Results = Mapping[str, Mapping[str, Sequence[StrategyRun]]]
"""By task, method and seed."""


def study_of(task: str, given: argparse.Namespace) -> Study:
    function = f"{ENVS}:{task.replace('-', '_')}"
    env = {"cell": f"gymnasium:{function}", "expert": f"{function}_expert", "python": given.python}
    env["copies"] = COPIES
    site = load_site(given.sites / f"metaworld-{TASKS[0] if task == SOUND else task}.yaml", env)
    site = site.but(faults={}) if task == SOUND else site
    return Study(given.folder / task, site, given.quick, given.workers)


def rival(name: str, real_fraction: float, gated: bool) -> Strategy:
    tuning = {"weighting": PUBLISHED[name], "real_fraction": real_fraction}
    changes = {"finetune": tuning, "calibration": {"enabled": False}}
    method = Method(then=changes, supervised_minutes=MINUTES, gated=gated)
    if gated:
        return Strategy(name=name, method=method)
    return Strategy(name=f"{name}, {real_fraction:g} real", method=method, cycles=1)


def tuned_fractions(study: Study) -> dict[str, float]:
    tried = {(n, x): rival(n, x, gated=False) for n in PUBLISHED for x in FRACTIONS}
    runs = study.compare(list(tried.values()), [TUNING_SEED])
    success = {key: runs[one.name][0].steps[1].success for key, one in tried.items()}
    return {name: max(FRACTIONS, key=lambda one: success[name, one]) for name in PUBLISHED}


def minutes_to_target(run: StrategyRun) -> float:
    return next((step.human_minutes for step in run.steps if step.success >= TARGET), math.inf)


def _spread(values: Sequence[float], digits: int) -> str:
    low, middle, high = (f"{one(values):.{digits}f}" for one in (min, median, max))
    return middle if low == high else f"{middle} ({low} to {high})"


def table(results: Results) -> str:
    heading = ["task", "method", "seeds", "start, %", "after one cycle", "at the end", "cycles"]
    heading += ["promotions", "failures removed, %", "human minutes", f"minutes to {TARGET:.0%}"]
    heading += ["failures from exploring"]
    rows = [heading, ["---"] * len(heading)]
    for task, methods in results.items():
        for name, runs in methods.items():
            rates = [[100 * run.steps[at].success for run in runs] for at in (0, 1, -1)]
            ends = zip(rates[0], rates[-1], strict=True)
            removed = [100 * (last - first) / (100 - first) for first, last in ends if first < 100]
            minutes = [one for one in map(minutes_to_target, runs) if one < math.inf]
            promoted = sum(step.conclusion == "promoted" for run in runs for step in run.steps)
            explored = [run.steps[-1].extra_failures for run in runs]
            rows.append(
                [
                    *(task, name, str(len(runs))),
                    *(_spread(one, 1) for one in rates),
                    *(str(sum(len(run.steps) - 1 for run in runs)), str(promoted)),
                    _spread(removed, 0) if removed else "",
                    _spread([run.steps[-1].human_minutes for run in runs], 0),
                    f"{_spread(minutes, 0)}, on {len(minutes)}" if minutes else "not reached",
                    _spread(explored, 0) if name == ALONE.name else "",
                ]
            )
    lines = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    return f"Simulated. Medians, and ranges over the seeds.\n\n{lines}"


def chart(results: Results) -> bytes:
    figure = Figure((4 * len(results) + 0.6, 3.6), layout="constrained")
    (panels,) = figure.subplots(1, len(results), sharey=True, squeeze=False)
    lines = {}
    for axes, (task, methods) in zip(panels, results.items(), strict=True):
        for name, runs in methods.items():
            style = {"color": COLOURS[name], "marker": MARKERS.get(name, "o"), "fillstyle": "none"}
            for run in runs:
                points = [(step.human_minutes, 100 * step.success) for step in run.steps]
                (lines[name],) = axes.plot(*np.transpose(points), linewidth=0.9, **style)
        axes.axhline(100 * TARGET, color="grey", linestyle=":", linewidth=1)
        axes.set(title=task, xlabel="Human minutes, with trials")
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("True success, %")
    panels[0].legend(lines.values(), lines, frameon=False, fontsize=9, loc="lower right")
    figure.suptitle("Simulated sites on Meta-World. Each line is one seed.", fontsize=11)
    figure.savefig(sink := io.BytesIO(), format="png", dpi=130)
    return sink.getvalue()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--python", help="The interpreter that has Meta-World.")
    parser.add_argument("--sites", type=Path, default=Path("../shared/sites"))
    parser.add_argument("--seeds", type=int, nargs="+", default=SEEDS)
    parser.add_argument("--cycles", type=int, default=3)
    parser.add_argument("--tune", action="store_true", help="Choose the rivals' real shares anew.")
    parser.add_argument("--tasks", nargs="+", default=[*TASKS, SOUND])
    parser.add_argument("--methods", nargs="*", default=list(COLOURS), choices=COLOURS)
    parser.add_argument("--workers", type=int, default=cores())
    parser.add_argument("--quick", action="store_true", help="Small cycles, to try it out.")
    given = parser.parse_args()
    studies = {task: study_of(task, given) for task in given.tasks}
    fractions = REAL_FRACTIONS
    if given.tune:
        fractions = tuned_fractions(study_of(TASKS[0], given))
        print(f"The rivals' real shares: {fractions}")

    methods = [DEFAULT, ALONE, *(rival(name, fractions[name], gated=True) for name in PUBLISHED)]
    length = {"cycles": min(given.cycles, 1), "persists": given.cycles}
    for seed in given.seeds:
        for task, study in studies.items():
            wanted = [DEFAULT] if task == SOUND else methods
            chosen = [one for one in wanted if one.name in given.methods]
            study.compare([one.but(**length) for one in chosen], [seed])

    results: dict[str, dict[str, list[StrategyRun]]] = defaultdict(lambda: defaultdict(list))
    for (task, study), method, seed in product(studies.items(), methods, given.seeds):
        if (run := study.played(method, seed)) and len(run.steps) > 1:
            results[task][method.name].append(run)
    (given.folder / "results.md").write_text(text := table(results))
    if results:
        (given.folder / "results.png").write_bytes(chart(results))
    print(text)


if __name__ == "__main__":
    main()
