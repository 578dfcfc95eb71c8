"""The default against HG-DAgger, IWR and Sirius on Meta-World, through the gate. All simulated.

    python -m benchmarks.rivals FOLDER --python PYTHON_WITH_METAWORLD [--seeds 5] [--cycles 3]

It resumes. After each seed it writes results.md and results.png in FOLDER, over the runs so far.
`--seeds 0` writes only those.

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
from functools import partial
from itertools import count, takewhile
from pathlib import Path
from statistics import median

import numpy as np
from matplotlib.figure import Figure

from robot_flywheel.sim.rollout import cores
from robot_flywheel.sim_site.description import load_site
from robot_flywheel.study.findings import estimate
from robot_flywheel.study.questions import FRACTIONS, PUBLISHED
from robot_flywheel.study.run import TUNING_SEED, Study
from robot_flywheel.study.strategy import Method, Strategy, StrategyRun

TASKS = ("pick-place", "peg-insert-side", "coffee-pull")
SOUND = "hammer"
"""At a site with no fault, where the gate should promote nothing."""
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


def table(results: Results, cycles: int) -> str:
    heading = ["task", "method", "seeds", "start", *(f"cycle {n + 1}" for n in range(cycles))]
    heading += ["range at the end", "points behind the default", "human minutes"]
    heading += [f"minutes to {TARGET:.0%}", "promotions"]
    heading += ["failures from exploring"]
    rows = [heading, ["---"] * len(heading)]
    for task, methods in results.items():
        for name, runs in methods.items():
            rates = 100 * np.array([[step.success for step in run.steps] for run in runs])
            ours = [100 * run.steps[-1].success for run in methods[DEFAULT.name]]
            gap = estimate([one - other for one, other in zip(ours, rates[:, -1], strict=False)])
            behind = f"{gap.value:+.1f}"
            behind += "" if gap.low is None else f" ({gap.low:+.1f} to {gap.high:+.1f})"
            minutes = median(map(minutes_to_target, runs))
            promoted = sum(step.conclusion == "promoted" for run in runs for step in run.steps)
            explored = median(run.steps[-1].extra_failures for run in runs)
            rows.append(
                [
                    *(task, name, str(len(runs))),
                    *(f"{one:.1f}%" for one in np.median(rates, axis=0)),
                    f"{rates[:, -1].min():.1f} to {rates[:, -1].max():.1f}",
                    "" if name == DEFAULT.name else behind,
                    f"{median(run.steps[-1].human_minutes for run in runs):.0f}",
                    f"{minutes:.0f}" if minutes < math.inf else "not reached",
                    f"{promoted} of {cycles * len(runs)}",
                    f"{explored:.0f}" if name == ALONE.name else "",
                ]
            )
    lines = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    return f"Simulated. Medians, and the mean gap with its 95% interval.\n\n{lines}"


def chart(results: Results, cycles: int) -> bytes:
    tasks = [task for task in results if task != SOUND]
    figure = Figure((3.2 * len(tasks) + 0.6, 3.4), layout="constrained")
    (panels,) = figure.subplots(1, len(tasks), sharey=True, squeeze=False)
    for axes, task in zip(panels, tasks, strict=True):
        for name, runs in reversed(list(results[task].items())):
            rates = 100 * np.array([[step.success for step in run.steps] for run in runs])
            style = {"color": COLOURS[name], "linewidth": 2.4 if name == DEFAULT.name else 1.2}
            marker = {"marker": MARKERS.get(name, "o"), "fillstyle": "none"}
            axes.plot(np.median(rates, axis=0), label=name, **style, **marker)
            low, high = rates.min(axis=0), rates.max(axis=0)
            axes.fill_between(range(cycles + 1), low, high, color=COLOURS[name], alpha=0.1, lw=0)
        axes.set(title=task, xlabel="Cycles", xticks=range(cycles + 1))
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("True success, %")
    panels[0].legend(frameon=False, fontsize=8, reverse=True)
    seeds = min(len(results[task][DEFAULT.name]) for task in tasks)
    shown = f"medians and ranges over {seeds} seeds" if seeds > 1 else "one seed"
    figure.suptitle(f"Simulated sites on Meta-World, {shown}", fontsize=11)
    figure.savefig(sink := io.BytesIO(), format="png", dpi=130)
    return sink.getvalue()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--python", help="The interpreter that has Meta-World.")
    parser.add_argument("--sites", type=Path, default=Path("../shared/sites"))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--cycles", type=int, default=3)
    parser.add_argument("--tune", action="store_true", help="Choose the rivals' real shares anew.")
    parser.add_argument("--tasks", nargs="+", default=[*TASKS, SOUND])
    others = [ALONE.name, *PUBLISHED]
    parser.add_argument("--others", nargs="*", default=others, choices=others)
    parser.add_argument("--workers", type=int, default=cores())
    parser.add_argument("--quick", action="store_true", help="Small cycles, to try it out.")
    given = parser.parse_args()
    studies = {task: study_of(task, given) for task in given.tasks}
    fractions = REAL_FRACTIONS
    if given.tune:
        fractions = tuned_fractions(study_of(TASKS[0], given))
        print(f"The rivals' real shares: {fractions}")

    def strategies(task: str) -> list[Strategy]:
        others = [
            ALONE if name == ALONE.name else rival(name, fractions[name], gated=True)
            for name in ([] if task == SOUND else given.others)
        ]
        return [one.but(cycles=given.cycles) for one in (DEFAULT, *others)]

    def report() -> str:
        results: dict[str, dict[str, list[StrategyRun]]] = defaultdict(lambda: defaultdict(list))
        for task, study in studies.items():
            for seed in takewhile(partial(study.finished, strategies(task)[0]), count()):
                for one in strategies(task):
                    if run := study.finished(one, seed):
                        results[task][one.name].append(run)
        (given.folder / "results.md").write_text(text := table(results, given.cycles))
        if results.keys() - {SOUND}:
            (given.folder / "results.png").write_bytes(chart(results, given.cycles))
        return text

    for seed in range(given.seeds):
        for task, study in studies.items():
            study.compare(strategies(task), [seed])
        report()
    print(report())


if __name__ == "__main__":
    main()
