"""Meta-World's tasks as Gymnasium environments, each with its scripted expert.

    flywheel demo --env benchmarks/metaworld_tasks.py:pick_place \\
        --expert benchmarks/metaworld_tasks.py:pick_place_expert --site FILE

Any task can be named so: `door_open` is door-open-v3. The observation is 21 of Meta-World's 39
numbers, without the previous frame. An episode has at most 200 steps.
"""

import warnings
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from metaworld.env_dict import ALL_V3_ENVIRONMENTS
from metaworld.policies import ENV_POLICY_MAP

KEPT = np.r_[0:18, 36:39]
STEPS = 200

warnings.filterwarnings("ignore", "Constant.* may be too high")


class Task(gymnasium.Env):
    def __init__(self, name: str) -> None:
        self._env = env = ALL_V3_ENVIRONMENTS[name]()
        # A new scene for every seed, with its goal in view, in place of MT1's fifty.
        env._freeze_rand_vec, env.seeded_rand_vec = False, True
        env._set_task_called, env._partially_observable = True, False
        del env.sawyer_observation_space
        self.metadata = {"render_fps": 80, "task": name.removesuffix("-v3").replace("-", " ")}
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, KEPT.shape, np.float64)
        self.action_space = env.action_space

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        if seed is not None:
            self._env.seed(seed)
        return self._env.reset()[0][KEPT], {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict]:
        observation, reward, _, _, info = self._env.step(action)
        success, late = bool(info["success"]), self._env.curr_path_length >= STEPS
        return observation[KEPT], reward, success, late, {"success": success}


def __getattr__(function: str) -> Callable[..., Any]:
    name = function.removesuffix("_expert").replace("_", "-") + "-v3"
    if name not in ALL_V3_ENVIRONMENTS:
        raise AttributeError(function)
    if not function.endswith("_expert"):
        return lambda: Task(name)
    script = ENV_POLICY_MAP[name]()
    return lambda seen: script.get_action(np.r_[seen[:18], seen]).clip(-1, 1)
