"""A few numbers for each episode, taken alike from every channel."""

import numpy as np

from robot_flywheel.episodes.channels import Channels
from robot_flywheel.episodes.episode import Episode

_SUMMARIES = ("mean", "spread", "lowest value", "highest value")


def summary_names(channels: Channels) -> list[tuple[str, str]]:
    """Each number's name and unit, in `summarise`'s order."""
    elements = [
        (f"{key}.{name}", "" if unit == "1" else unit)
        for key, channel in channels.named.items()
        for name, unit in zip(
            channel.names, channel.units or [""] * len(channel.names), strict=True
        )
    ]
    named = [(f"the {what} of {name}", unit) for what in _SUMMARIES for name, unit in elements]
    return [*named, ("the length of an episode", "s")]


def summarise(episode: Episode, channels: Channels) -> np.ndarray:
    """(F,) float32. What is missing or not finite counts as zero, so a dead sensor shows."""
    found = {**episode.observations, "action": episode.action}
    columns = []
    for key, channel in channels.named.items():
        shape = len(episode), len(channel.names)
        columns.append(
            found[key] if key in found and found[key].shape == shape else np.zeros(shape)
        )
    frames = np.hstack(columns, dtype=np.float64)
    frames[~np.isfinite(frames)] = 0
    seconds = [len(episode) / channels.fps]
    parts = [frames.mean(0), frames.std(0), frames.min(0), frames.max(0), seconds]
    return np.concatenate(parts, dtype=np.float32)
