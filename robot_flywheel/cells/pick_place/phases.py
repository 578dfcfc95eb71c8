"""Naming the parts of a pick-place episode, from its channels alone."""

from itertools import groupby

import numpy as np

from robot_flywheel.episodes.episode import Episode


def segments(episode: Episode) -> list[tuple[str, str, int, int]]:
    holding = episode.observations["observation.state"][:, 4] > 0.5
    at_goal = np.hypot(*episode.observations["observation.goal"].T) < 0.04
    closing = episode.action[:, 4] > 0.5
    grasps = np.diff(holding.astype(int), prepend=0)
    tracks = {
        "phase": np.select([at_goal, holding, closing], ["place", "carry", "grasp"], "reach"),
        "event": np.select([grasps > 0, grasps < 0], ["grasp", "release"], ""),
        "gripper": np.select([holding, closing], ["holding", "closing"], "open"),
    }
    found = []
    for track, names in tracks.items():
        for name, run in groupby(range(len(episode)), names.__getitem__):
            frames = list(run)
            found += [(track, str(name), frames[0], frames[-1] + 1)] if name else []
    return sorted(found, key=lambda segment: segment[2])
