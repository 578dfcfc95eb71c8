"""Closed-loop rollouts, against bare physics and against a one-environment Python loop.

    .venv/bin/python benchmarks/rollouts.py PROJECT

PROJECT is a demo's folder. Its first release drives the same scenes in every case.
"""

import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import mujoco
import numpy as np

from robot_flywheel.cells.registry import load_cell
from robot_flywheel.robot.release import load_release
from robot_flywheel.sim.rollout import Run, cores, shards, staged
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.state.project import Project

SCENES, ONE_AT_A_TIME, REPEATS = 2000, 100, 3


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def bare_physics(run: Run, scenes: Scenes) -> Callable[[], object]:
    """Replays a shard's controls, with nothing observed, decided, judged or recorded."""
    tape = []

    def note(world) -> None:
        physics = world.physics
        tape.append(
            (physics.ctrl.copy(), physics.expand("dof_damping").copy(), physics.qpos.copy())
        )

    lengths = np.array([len(one.episode) for one in replace(run, dynamics=note).shard(scenes)])

    def replay() -> None:
        world = staged(run.cell, scenes)
        physics, substeps = world.physics, round(world.dt / run.cell.model.opt.timestep)
        ctrl, damping = physics.ctrl, physics.expand("dof_damping")
        for step, (ctrl[:], damping[:], _) in enumerate(tape):
            physics.step(step < lengths, substeps, mujoco.mjtStage.mjSTAGE_NONE)
        assert np.array_equal(physics.qpos, tape[-1][2]), "the replay must be the same motion"

    return replay


def main() -> None:
    cell = load_cell("pick-place")
    run = Run(cell, load_release(Project(sys.argv[1]).store, "v1").simulated)
    scenes = cell.draw(Scenes.numbered(SCENES, "benchmark"))
    # The loop is spared the loading of a policy for each episode.
    policy = run.policy()
    alone = Run(cell, lambda: policy)
    singles = [scenes.take(slice(row, row + 1)) for row in range(ONE_AT_A_TIME)]
    replays = [bare_physics(run, shard) for shard in shards(scenes)]

    with ThreadPoolExecutor(cores()) as pool:
        cases = (
            (ONE_AT_A_TIME, lambda: [alone.shard(scene) for scene in singles]),
            (SCENES, lambda: list(pool.map(lambda replay: replay(), replays))),
            (SCENES, lambda: run(scenes)),
        )
        rates = [[count / seconds(work) for count, work in cases] for _ in range(REPEATS)]
    loop, bare, closed = np.median(rates, axis=0)
    print(f"one environment, one policy call a step: {loop:.0f} episodes/s")
    print(f"bare physics on {cores()} cores: {bare:.0f} episodes/s")
    print(f"closed loop: {closed:.0f} episodes/s")
    print(f"that is {closed / bare:.0%} of bare physics, and {closed / loop:.1f} times the loop")


if __name__ == "__main__":
    main()
