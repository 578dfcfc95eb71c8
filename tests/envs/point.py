"""A tiny Gymnasium environment: a point must reach a goal. Name it as point.py:reach.

`reach` observes x, y and the goal's x and y. `filmed` observes the same as a Dict, with a picture.
`bare` has no parameters. `expert` drives all three.
"""

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict

STEPS, TOLERANCE, SIDE = 30, 0.05, 32


class Reach(gymnasium.Env):
    metadata = {"render_fps": 10, "task": "Reach the goal", "ranges": {"speed": (0.08, 0.12)}}
    observation_space = Box(-np.inf, np.inf, (4,), np.float32)
    action_space = Box(-1, 1, (2,), np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position, self.goal = self.np_random.uniform([[-0.6], [0.1]], [[-0.1], [0.6]], (2, 2))
        self.speed, self.steps = (options or {}).get("speed", 0.1), 0
        return self.observe(), {}

    def step(self, action):
        self.position, self.steps = self.position + self.speed * action, self.steps + 1
        success = bool(np.linalg.norm(self.goal - self.position) < TOLERANCE)
        return self.observe(), 0.0, success, self.steps >= STEPS, {"success": success}

    def observe(self):
        return np.concatenate([self.position, self.goal], dtype=np.float32)


class Filmed(Reach):
    observation_space = Dict(
        agent_pos=Box(-np.inf, np.inf, (2,), np.float32),
        goal=Box(-np.inf, np.inf, (2,), np.float32),
        pixels=Dict(top=Box(0, 255, (SIDE, SIDE, 3), np.uint8)),
    )

    def observe(self):
        """The point is red and the goal is green."""
        picture, state = np.zeros((SIDE, SIDE, 3), np.uint8), super().observe()
        for colour, place in enumerate(state.reshape(2, 2)):
            column, row = np.clip((place + 1) * SIDE / 2, 2, SIDE - 2).astype(int)
            picture[row - 2 : row + 2, column - 2 : column + 2, colour] = 255
        return {"agent_pos": state[:2], "goal": state[2:], "pixels": {"top": picture}}


class Bare(Reach):
    metadata = {"render_fps": 10}


reach, filmed, bare = Reach, Filmed, Bare


def expert(seen):
    error = seen["goal"] - seen["agent_pos"] if isinstance(seen, dict) else seen[2:] - seen[:2]
    return np.clip(5 * error, -1, 1)
