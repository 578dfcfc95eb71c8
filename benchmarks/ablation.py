"""What calibrating the simulator is worth, at the simulated site. It resumes.

    .venv/bin/python benchmarks/ablation.py FOLDER

FOLDER may be that of `flywheel study`, whose first policies and default it then shares.
"""

import sys
from pathlib import Path
from statistics import median

from robot_flywheel.cells.registry import load_cell
from robot_flywheel.sim.rollout import cores
from robot_flywheel.sim.scenes import widened
from robot_flywheel.sim_site.description import site_for
from robot_flywheel.study.findings import Answer, rows_of
from robot_flywheel.study.questions import (
    DEFAULT,
    NO_REAL_FRAMES,
    changed,
    published,
    uncalibrated,
)
from robot_flywheel.study.run import Study
from robot_flywheel.study.strategy import Method, Strategy, merged
from robot_flywheel.study.summary import markdown

SEEDS, BUDGETS = range(3), (40, 20, 10)
PHYSICAL = ("pad_friction", "mass_kg", "wall_strength", "latency_steps", "sensor_noise_m")
UNTARGETED = {"calibration": {"aimed_share": 0}}


def taught(study: Study) -> dict[str, list[Strategy]]:
    def corrections(budget: int) -> dict:
        is_default = budget == study.settings.triage.correction_budget
        return {} if is_default else {"triage": {"correction_budget": budget}}

    return {
        name: [changed(f"{name}, {n}", how, corrections(n)).but(persists=4) for n in BUDGETS]
        for name, how in (("together", {}), ("fine-tuning alone", uncalibrated(study.settings)))
    }


def untaught(study: Study) -> list[Strategy]:
    ranges = load_cell("pick-place").ranges
    wide = {"simulation": {"ranges": {name: widened(ranges[name], 1) for name in PHYSICAL}}}
    # Ranges this wide hold scenes that no grip can lift, so 90% in simulation is out of reach.
    admitted = {"evaluation": {"min_sim_success": 0.75}}
    then = merged(uncalibrated(study.settings), NO_REAL_FRAMES)
    randomised = Method(first=merged(wide, admitted), then=then)
    exact = {"calibration": {"spread": 0}}
    return [
        Strategy(name="randomisation alone", method=randomised, cycles=1),
        changed("identification alone", UNTARGETED, exact, NO_REAL_FRAMES, cycles=1),
        changed("both", UNTARGETED, NO_REAL_FRAMES, cycles=1),
    ]


def richer(study: Study) -> list[Strategy]:
    """Calibration costs more than `uncalibrated` gives back, so these get twice as much again."""
    given = uncalibrated(study.settings)
    more = {
        "pretrain": {"episodes": 2 * given["pretrain"]["episodes"]},
        "finetune": {"steps": 2 * given["finetune"]["steps"]},
    }
    rivals = taught(study)["fine-tuning alone"][1], published(study.settings, "Sirius", 0.4)
    return [
        one.but(method=one.method.but(then=merged(one.method.then, more)), persists=0)
        for one in rivals
    ]


def parts() -> list[Strategy]:
    return [
        changed("with imagined rollouts", {"world_model": {"imagine": True}}, cycles=1),
        changed("with the residual", {"calibration": {"residual": True}}, cycles=1),
        Strategy(
            name="with context", method=Method(first={"pretrain": {"context": True}}), cycles=1
        ),
    ]


def main() -> None:
    study = Study(Path(sys.argv[1]), site_for("pick-place"), quick=False, workers=cores())

    def tell(title: str, courses: dict) -> None:
        print(markdown(Answer(question=0, title=title, rows=rows_of(courses))), flush=True)

    methods = taught(study)
    courses = study.compare([one for own in methods.values() for one in own], SEEDS)
    tell("With corrections", courses)
    for name, own in methods.items():
        needed = {
            one.name: [
                c.at_target.corrections if c.at_target else float("inf") for c in courses[one.name]
            ]
            for one in own
        }
        print(
            f"{name} needs {min(map(median, needed.values())):g} corrections, at its best: {needed}"
        )
    tell("With twice the compute", study.compare(richer(study), SEEDS))
    tell("With none", study.compare(untaught(study), SEEDS))
    once = DEFAULT.but(cycles=1)
    tell("Part by part", study.compare([once, *parts()], SEEDS))
    # Their effect is too small for three seeds to show.
    untargeted = changed("without", UNTARGETED, cycles=1)
    tell("Failure-targeted scenes", study.compare([once, untargeted], range(10)))


if __name__ == "__main__":
    main()
