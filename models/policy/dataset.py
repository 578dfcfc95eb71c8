"""Episodes as a dataset of frames to imitate."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from torch.utils.data import Dataset

from robot_flywheel.config.settings import Settings
from robot_flywheel.episodes.channels import Channels
from robot_flywheel.episodes.episode import Episode, Floats, Ints
from robot_flywheel.episodes.tasks import task_key
from robot_flywheel.training_set.samples import Sample

HISTORY = 3
"""Frames that the policy sees at once, newest last."""
_KNOTS = 5


def chunk_steps(fps: float) -> Ints:
    """The steps ahead, from 0 to the last of one second, that are predicted.

    Those between are interpolated, so a fast robot's policy is no larger than a slow one's.
    """
    last = max(round(fps) - 1, 1)
    return np.unique(np.round(last * np.linspace(0, 1, _KNOTS) ** 1.5).astype(int))


class Frames(NamedTuple):
    windows: Floats
    """(N, HISTORY, inputs): what the policy would have seen. Any traces come first."""
    chunks: Floats
    """(N, steps, actions): the action at each of `chunk_steps`. NaN if it is not imitated."""
    tasks: Ints
    """(N,) into the dataset's `tasks`."""
    scene_values: dict[str, Floats]
    """(N,) each, for a context-aware policy to infer. NaN where it is not known."""


class FrameDataset(Dataset[Frames]):
    """The frames that have any weight. An array of indices gives a batch.

    It holds each step's readings once, and no picture. Windows and chunks are cut when drawn.
    """

    def __init__(self, samples: Sequence[Sample], channels: Channels, context: bool) -> None:
        episodes = [one.episode for one in samples]
        inputs = [inputs_of(one, channels) for one in episodes]
        lengths = np.array([len(one) for one in episodes])
        weights = np.concatenate([one.weights for one in samples])
        self._steps, self._rows = chunk_steps(channels.fps), np.flatnonzero(weights > 0)
        self.weights: Floats = weights[self._rows]
        """(N,): how often each frame should be drawn."""
        self._inputs = np.concatenate(inputs, dtype=np.float32)
        self._actions = np.concatenate([one.action for one in episodes], dtype=np.float32)
        self._episode = np.repeat(np.arange(len(episodes)), lengths)
        self._first = np.cumsum(lengths) - lengths
        self._reach = np.concatenate([_steps_that_follow(one) for one in samples])
        named = [{frame: task_key(text) for frame, text in one.tasks.items()} for one in episodes]
        self.tasks = Counter(task for its in named for task in dict.fromkeys(its.values()))
        """Each task, "" for none, to the number of its episodes."""
        number = {task: at for at, task in enumerate(self.tasks)}
        self._task = np.zeros(len(weights), int)
        for first, length, its in zip(self._first, lengths, named, strict=True):
            for frame, task in its.items():
                self._task[first + frame : first + length] = number[task]
        self._values, self._traces = dict[str, Floats](), None
        if context:
            from robot_flywheel.experimental.context_policy import traces_of

            self._traces = np.concatenate([traces_of(one) for one in inputs], dtype=np.float32)
            for name in dict.fromkeys(name for one in episodes for name in one.scene_values):
                self._values[name] = np.array([e.scene_values.get(name, np.nan) for e in episodes])

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: Ints | slice) -> Frames:
        """Before its episode began, a window shows the first frame."""
        rows = self._rows[index]
        episode, column = self._episode[rows], rows[:, None]
        past = np.maximum(column + np.arange(1 - HISTORY, 1), self._first[episode, None])
        windows = self._inputs.take(past, axis=0)
        if self._traces is not None:
            windows = np.hstack([self._traces[rows], windows])
        chunks = self._actions.take(column + self._steps, axis=0, mode="clip")
        chunks[self._steps > self._reach[column]] = np.nan
        values = {name: each[episode] for name, each in self._values.items()}
        return Frames(windows, chunks, self._task[rows], values)

    def changes(self) -> Floats:
        """(N, actions): how each action differs from the one before."""
        before = np.maximum(self._rows - 1, self._first[self._episode[self._rows]])
        return self._actions[self._rows] - self._actions[before]

    def digest(self) -> str:
        digest = hashlib.sha256()
        for array in (self._inputs, self._actions, self._rows, self.weights):
            digest.update(array.data)
        return digest.hexdigest()


def inputs_of(episode: Episode, channels: Channels) -> Floats:
    return np.hstack([episode.observations[key] for key in channels.observations])


def _steps_that_follow(sample: Sample) -> Ints:
    """(T,): how far a chunk may reach before a frame that is not imitated, or another task.

    A coach's actions are answers to states that the policy got into, so they are no path.
    """
    frames = np.arange(len(sample.weights))
    if sample.reason == "coached":
        return np.zeros_like(frames)
    stops = np.union1d(np.flatnonzero(sample.weights <= 0), [*sample.episode.tasks, len(frames)])
    return stops[np.searchsorted(stops, frames, "right")] - frames - 1


def dataset_of(
    samples: Iterable[Sample], channels: Channels, context: bool = False
) -> FrameDataset | None:
    """None if no frame has any weight. `context` adds what a context-aware policy needs."""
    kept = [one for one in samples if one.weights.any()]
    return FrameDataset(kept, channels, context) if kept else None


def all_frames(
    shown: Sequence[Episode], settings: Settings, coached: Sequence[Episode] = ()
) -> FrameDataset:
    """Each frame weighs the same."""
    samples = [Sample.whole(one, "expert") for one in shown]
    samples += [Sample.whole(one, "coached") for one in coached]
    return FrameDataset(samples, settings.channels, settings.pretrain.context)
