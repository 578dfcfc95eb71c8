"""Meta-World's tasks as Gymnasium environments, each with its scripted expert.

    flywheel demo --env benchmarks/metaworld_tasks.py:pick_place \\
        --expert benchmarks/metaworld_tasks.py:pick_place_expert --site FILE

Any task can be named so: `door_open` is door-open-v3. The observation is 21 of Meta-World's 39
numbers, without the previous frame. An episode has at most 200 steps.

Most of a stock step is spent on the reward, which nothing here reads, and on small array calls.
`Task` leaves those out. Run this file to compare it with the stock environment on every task.
"""

import math
import sys
import warnings
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import gymnasium
import mujoco
import numpy as np
from metaworld.env_dict import ALL_V3_ENVIRONMENTS
from metaworld.policies import ENV_POLICY_MAP

KEPT = np.r_[0:18, 36:39]
STEPS = 200

warnings.filterwarnings("ignore", "Constant.* may be too high")


def stock(name: str) -> Any:
    """With a new scene for every seed and its goal in view, in place of MT1's fifty."""
    env = ALL_V3_ENVIRONMENTS[name]()
    env._freeze_rand_vec, env.seeded_rand_vec = False, True
    env._set_task_called, env._partially_observable = True, False
    del env.sawyer_observation_space
    return env


class Quaternion:
    """In place of SciPy's `Rotation`, with its choice of sign."""

    def __init__(self, matrix: np.ndarray) -> None:
        self._matrix = matrix.tolist()

    def as_quat(self) -> np.ndarray:
        m = self._matrix
        sizes = [m[0][0], m[1][1], m[2][2], trace := m[0][0] + m[1][1] + m[2][2]]
        quat = [m[2][1] - m[1][2], m[0][2] - m[2][0], m[1][0] - m[0][1], 1 + trace]
        if (i := sizes.index(max(sizes))) < 3:
            quat[3], quat[:3] = quat[i], [m[i][j] + m[j][i] for j in range(3)]
            quat[i] = 1 - trace + 2 * m[i][i]
        return np.array(quat) / math.hypot(*quat)


def _no_reward(*_: Any, **__: Any) -> float:
    return 0.0


class Task(gymnasium.Env):
    def __init__(self, name: str) -> None:
        self._env = env = stock(name)
        self.metadata = {"render_fps": 80, "task": name.removesuffix("-v3").replace("-", " ")}
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, KEPT.shape, np.float64)
        self.action_space = env.action_space
        bounds = env.sawyer_observation_space
        self._low, self._high = bounds.low, bounds.high
        self._hand, *self._claws = (
            env.data.body(one).xpos for one in ("hand", "rightclaw", "leftclaw")
        )
        self._pads = [env.data.geom(one).id for one in ("leftpad_geom", "rightpad_geom")]
        module = vars(sys.modules[type(env).__module__])
        module["Rotation"] = SimpleNamespace(from_matrix=Quaternion)
        terms = ("tolerance", "hamacher_product", "rect_prism_tolerance")
        module["reward_utils"] = SimpleNamespace(**dict.fromkeys(terms, _no_reward))
        env._gripper_caging_reward, env.touching_object = _no_reward, self._holds

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        env = self._env
        if seed is not None:
            env.seed(seed)

        def skip_once() -> None:  # a stock reset settles the hand twice, and discards the first
            del env._reset_hand
            env.init_tcp = env.tcp_center

        env._reset_hand = skip_once
        return env.reset()[0][KEPT], {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict]:
        env, data = self._env, self._env.data
        moved = data.mocap_pos[0] + np.minimum(np.maximum(action[:3], -1), 1) * env.action_scale
        data.mocap_pos[0] = np.minimum(np.maximum(moved, env.mocap_low), env.mocap_high)
        data.ctrl[:] = action[3], -action[3]
        mujoco.mj_step(env.model, data, env.frame_skip)
        mujoco.mj_kinematics(env.model, data)
        env.curr_path_length += 1
        seen, places, turns = np.zeros(39), env._get_pos_objects(), env._get_quat_objects()
        seen[:3], seen[3] = self._hand, min(math.dist(*self._claws) / 0.1, 1)
        seen[4:7], seen[7:11], seen[36:] = places[:3], turns[:4], env._target_pos
        if len(places) > 3:
            seen[11:14], seen[14:18] = places[3:], turns[4:]
        seen = np.minimum(np.maximum(seen, self._low), self._high)
        success = bool(env.evaluate_state(seen, action)[1]["success"])
        return seen[KEPT], 0.0, success, env.curr_path_length >= STEPS, {"success": success}

    def _holds(self, geom: int) -> bool:
        data = self._env.data
        contacts = zip(data.contact.geom.tolist(), data.contact.efc_address.tolist(), strict=True)
        held = [(pair, address) for pair, address in contacts if geom in pair]
        return all(
            sum(data.efc_force[at] for pair, at in held if pad in pair) > 0 for pad in self._pads
        )


def _expert(name: str) -> Callable[[np.ndarray], np.ndarray]:
    script = ENV_POLICY_MAP[name]()
    return lambda seen: script.get_action(np.concatenate([seen[:18], seen])).clip(-1, 1)


def __getattr__(function: str) -> Callable[..., Any]:
    name = function.removesuffix("_expert").replace("_", "-") + "-v3"
    if name not in ALL_V3_ENVIRONMENTS:
        raise AttributeError(function)
    return _expert(name) if function.endswith("_expert") else lambda: Task(name)


def difference_from_stock(name: str, seeds: range = range(2)) -> float:
    """The most by which an observation or a success differs, for the same actions."""
    theirs, expert, runs = stock(name), _expert(name), []
    for seed in seeds:  # all of them first, since `Task` changes the stock environment's module
        theirs.seed(seed)
        actions, seen = [], [np.append(theirs.reset()[0][KEPT], 0)]
        while len(actions) < STEPS and not seen[-1][-1]:
            actions.append(expert(seen[-1][:-1].copy()))
            observation, *_, info = theirs.step(actions[-1])
            seen.append(np.append(observation[KEPT], info["success"]))
        runs.append((actions, seen))
    ours, most = Task(name), 0.0
    for seed, (actions, seen) in zip(seeds, runs, strict=True):
        replayed = [np.append(ours.reset(seed=seed)[0], 0)]
        replayed += [np.append(one[0], one[2]) for one in map(ours.step, actions)]
        most = max(most, np.abs(np.subtract(seen, replayed)).max())
    return most


if __name__ == "__main__":
    for task in sys.argv[1:] or ALL_V3_ENVIRONMENTS:
        print(f"{task}: {difference_from_stock(task):.1e}")
