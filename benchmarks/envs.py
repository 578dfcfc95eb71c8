"""Rollouts in Meta-World's pick-place, against Gymnasium's bare vector environments.

    python benchmarks/envs.py

It needs Meta-World. Each way runs the expert in new scenes, with the same number of copies. The
bare ones record nothing. Starting the processes is not timed.
"""

import sys
import time
from collections.abc import Generator
from contextlib import closing
from pathlib import Path

import gymnasium
import numpy as np
import psutil

from robot_flywheel.envs.source import COPIES
from robot_flywheel.sim.rollout import SHARD_SIZE, cores
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.simulators.kinds.gymnasium import open_env
from robot_flywheel.simulators.rollouts import roll_out

TASKS = Path(__file__).with_name("metaworld_tasks.py")
sys.path.insert(0, str(TASKS.parent))


def make() -> gymnasium.Env:
    import metaworld_tasks

    return metaworld_tasks.pick_place()


def cpu_s() -> float:
    process = psutil.Process()
    return sum(sum(one.cpu_times()[:2]) for one in (process, *process.children(recursive=True)))


def bare(kind: type[gymnasium.vector.VectorEnv]) -> Generator[int]:
    """Starts, and then gives the steps of each round."""
    import metaworld_tasks

    expert, envs = metaworld_tasks.pick_place_expert, kind([make] * (COPIES * cores()))
    (seen, _), resetting, steps = envs.reset(seed=0), np.zeros(envs.num_envs, bool), 0
    with closing(envs):
        while True:
            yield steps
            steps = ended = 0
            while ended < SHARD_SIZE // 2:
                seen, _, terminated, truncated, _ = envs.step(np.array(list(map(expert, seen))))
                steps, resetting = steps + int((~resetting).sum()), terminated | truncated
                ended += int(resetting.sum())


def ours() -> Generator[int]:
    named = {"cell": f"{TASKS}:pick_place", "expert": f"{TASKS}:pick_place_expert"}
    env, brief = open_env(named), open_env(named | {"max_steps": 1})
    roll_out(brief.expert(), Scenes.numbered(SHARD_SIZE * (cores() - 1) + COPIES), "Starting")
    yield 0
    scenes = env.draw(Scenes.numbered(SHARD_SIZE * cores(), "benchmark"))
    yield sum(len(one.episode) for one in roll_out(env.expert(), scenes, "Running"))


def main() -> None:
    """The bare ones run before and after, so that a change in the machine's load cancels."""
    ways = {
        "AsyncVectorEnv": bare(gymnasium.vector.AsyncVectorEnv),
        "SyncVectorEnv": bare(gymnasium.vector.SyncVectorEnv),
        "rollouts": ours(),
    }
    totals = {name: np.array([next(way), 0.0, 0.0]) for name, way in ways.items()}
    for name in [*ways, "SyncVectorEnv", "AsyncVectorEnv"]:
        began, used = time.perf_counter(), cpu_s()
        steps = next(ways[name])
        totals[name] += steps, time.perf_counter() - began, cpu_s() - used
    print("| | steps | a second | a CPU second |\n|---|---|---|---|")
    for name, (count, wall, cpu) in totals.items():
        print(f"| {name} | {count:,.0f} | {count / wall:,.0f} | {count / cpu:,.0f} |")
        ways[name].close()


if __name__ == "__main__":
    main()
