"""The default against a published method, at two simulated sites that no tuning has seen.

    .venv/bin/python benchmarks/confirm.py FOLDER

It resumes. The rival is the one that did best in the study, as it was tuned there.
"""

import sys
from pathlib import Path

from robot_flywheel.sim.rollout import cores
from robot_flywheel.sim_site.description import load_site
from robot_flywheel.study.findings import Answer, rows_of
from robot_flywheel.study.questions import DEFAULT, published
from robot_flywheel.study.run import Study
from robot_flywheel.study.summary import markdown

SEEDS = range(2)


def main() -> None:
    for file in sorted(Path(__file__).with_name("sites").glob("*.yaml")):
        study = Study(Path(sys.argv[1], file.stem), load_site(file), quick=False, workers=cores())
        courses = study.compare([DEFAULT, published(study.settings, "Sirius", 0.4)], SEEDS)
        print(markdown(Answer(question=0, title=file.stem, rows=rows_of(courses))))


if __name__ == "__main__":
    main()
