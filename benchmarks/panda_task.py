"""panda-gym's pick-and-place, in PyBullet. It has no expert, so `scripted` stands for a person."""

import gymnasium
import numpy as np
import panda_gym  # noqa: F401 - it registers its environments


def pick_and_place() -> gymnasium.Env:
    return gymnasium.make("PandaPickAndPlace-v3")


def scripted(seen: dict[str, np.ndarray]) -> np.ndarray:
    """Move over the cube, go down, close, and carry it to the goal."""
    state = seen["observation"]
    hand, opening, cube = state[:3], state[6], state[7:10]
    way = cube - hand
    if np.linalg.norm(way) < 0.02:
        holding = opening < 0.045
        move, fingers = seen["desired_goal"] - cube if holding else way, -1
    else:
        above = min(2 * max(np.linalg.norm(way[:2]) - 0.01, 0), 0.06)
        move, fingers = way + np.array([0, 0, above]), 1
    return np.append(np.clip(12 * move, -1, 1), fingers)
