"""How long `status` and an `advance` with nothing to do take, with 10,000 episodes stored.

    .venv/bin/python benchmarks/idle.py PROJECT

PROJECT is a demo's folder. Made-up episodes are added to a copy of it, as robots deliver them.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.robot.client import EPISODES_PER_RECORDING, Robot
from robot_flywheel.services.environment import ignore_profile
from robot_flywheel.state.project import Project

EPISODES, REPEATS = 10_000, 5


def seconds(*arguments: object) -> float:
    began = time.perf_counter()
    command = [Path(sys.executable).with_name("flywheel"), *map(str, arguments)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


def main() -> None:
    ignore_profile()
    with tempfile.TemporaryDirectory() as scratch:
        ignore = shutil.ignore_patterns(".flywheel")
        project = Project(shutil.copytree(sys.argv[1], Path(scratch, "p"), ignore=ignore))
        data, robot = ProjectData(project, project.record()), Robot(project.store, "bench")
        some = data.catalogue.episodes(data.catalogue.table.index[:EPISODES_PER_RECORDING])
        for number in range(1, EPISODES // len(some) + 1):
            changed = [replace(one, action=one.action + number) for one in some]
            robot.deliver(changed, data.release("v1").manifest)
        seconds("advance", "--project", project.folder)
        print(f"{project.record().data.episodes:,} episodes stored")
        for command in ("status", "advance"):
            times = sorted(seconds(command, "--project", project.folder) for _ in range(REPEATS))
            print(f"{command}: median {times[REPEATS // 2]:.2f} s")


if __name__ == "__main__":
    main()
