"""Closed-loop rollouts against a one-environment Python loop.

    .venv/bin/python benchmarks/rollouts.py PROJECT

PROJECT is a demo's folder. Its first release drives the same scenes in every case.
"""

import sys
import time
from collections.abc import Callable

from robot_flywheel.cells.registry import load_cell
from robot_flywheel.project.project import Project
from robot_flywheel.robot.release import load_release
from robot_flywheel.sim.rollout import Run, cores
from robot_flywheel.sim.scenes import Scenes

SCENES, ONE_AT_A_TIME, REPEATS = 2000, 150, 3


def best_rate(episodes: int, work: Callable[[], object]) -> float:
    times = []
    for _ in range(REPEATS):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return episodes / min(times)


def main() -> None:
    cell = load_cell("pick-place")
    run = Run(cell, load_release(Project(sys.argv[1]).store, "v1").simulated)
    scenes = cell.draw(Scenes.numbered(SCENES, "benchmark"))
    # The loop is spared the loading of a policy for each episode.
    policy = run.policy()
    alone = Run(cell, lambda: policy)
    singles = [scenes.take(slice(row, row + 1)) for row in range(ONE_AT_A_TIME)]

    loop = best_rate(ONE_AT_A_TIME, lambda: [alone.shard(scene) for scene in singles])
    batched = best_rate(SCENES, lambda: run(scenes))
    print(f"one environment, one policy call a step: {loop:.0f} episodes/s")
    print(f"batched on {cores()} cores: {batched:.0f} episodes/s, {batched / loop:.1f} times that")


if __name__ == "__main__":
    main()
