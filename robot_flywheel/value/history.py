"""What is known at a frame, with no knowledge of what the channels mean."""

import numpy as np

from robot_flywheel.episodes.episode import SIGHT, Episode, Floats, Ints

_MOTION_FRAMES = 3


def observed(episode: Episode) -> Floats:
    """(T, n) every observed element, in the order of the channels' names.

    A pretrained encoder's features are left out, unless there is nothing else.
    """
    keys = sorted(episode.observations.keys() - {SIGHT}) or [SIGHT]
    return np.hstack([episode.observations[key] for key in keys])


def history(episode: Episode, frames: Ints | None = None) -> Floats:
    """(frames, F) float32, by default of every frame. No row depends on a later frame.

    A row has the observation and the action that led to it, their extremes so far, the recent
    motion and, last, the seconds since the start. The extremes remember a knock or a hard grip.
    """
    frames = np.arange(len(episode)) if frames is None else frames
    seen = observed(episode)
    before = np.vstack([np.zeros_like(episode.action[:1]), episode.action[:-1]])
    now = np.nan_to_num(np.hstack([seen, before]), posinf=0, neginf=0)
    motion = now[frames] - now[np.maximum(frames - _MOTION_FRAMES, 0)]
    parts = [
        now[frames],
        np.maximum.accumulate(now)[frames],
        np.minimum.accumulate(now)[frames],
        motion[:, : seen.shape[1]],
        episode.timestamps[frames, None] - episode.timestamps[0],
    ]
    return np.hstack(parts, dtype=np.float32)
