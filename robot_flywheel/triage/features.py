"""An episode as one vector, with no knowledge of what its channels mean."""

import numpy as np

from robot_flywheel.episodes.episode import Episode, Floats
from robot_flywheel.value.history import observed


def summarise(episode: Episode) -> Floats:
    """(F,) float32, where F depends on the channels alone.

    The first frame's observations stand for the scene. Each observed and commanded element's
    mean, spread, minimum and maximum stand for what happened. Last is the duration in seconds.
    """
    seen = observed(episode)
    frames = np.hstack([seen, episode.action]).astype(np.float64)
    duration_s = episode.timestamps[-1] - episode.timestamps[0]
    parts = [seen[0], frames.mean(0), frames.std(0), frames.min(0), frames.max(0), duration_s]
    return np.hstack(parts).astype(np.float32)
