"""Drawing training batches from simulated and real frames."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from robot_flywheel.episodes.episode import Floats, Ints
from robot_flywheel.errors import InputError
from robot_flywheel.models.policy.balance import balanced
from robot_flywheel.models.policy.dataset import FrameDataset
from robot_flywheel.models.policy.network import MEMBERS, Network

_REAL_INPUT_NOISE = 0.05
"""It keeps the network from telling a few dozen corrections apart by stray inputs."""
_TASK_DROPOUT = 0.1
"""So that the policy also has an answer when it is told no task, or one that it does not know."""
_MOST_TASKS = 256
_NOISE_SIZE, _FRAMES_CUT = 1 << 20, 8192


class BatchMix(NamedTuple):
    sim: FrameDataset | None = None
    real: FrameDataset | None = None
    real_fraction: float = 0.0
    """Of each batch, when there are simulated frames too."""
    calibrated: FrameDataset | None = None
    """From a simulator that was fitted to the site. The network is told that they are real."""
    calibrated_fraction: float = 0.0
    """Of each batch. It comes out of the share of `sim`, and is all of it if there is no `sim`."""

    def counts(self, size: int) -> tuple[int, int, int]:
        """How many frames of a batch come from `sim`, `calibrated` and `real`."""
        if not (self.sim or self.calibrated):
            return 0, 0, size
        real = round(size * self.real_fraction) if self.real else 0
        calibrated = round(size * self.calibrated_fraction) if self.sim else size
        calibrated = min(calibrated, size - real) if self.calibrated else 0
        return size - real - calibrated, calibrated, real

    def parts(self, size: int) -> list[tuple[FrameDataset, int]]:
        """Those that a batch draws from, with their counts. Real frames come last."""
        parts = zip((self.sim, self.calibrated, self.real), self.counts(size), strict=True)
        return [(frames, count) for frames, count in parts if frames and count]

    def tasks(self, size: int) -> list[str]:
        """Those to tell apart. One that names a single episode would only help to memorise it."""
        episodes = sum((frames.tasks for frames, _ in self.parts(size)), Counter[str]())
        tasks = [task for task, count in episodes.most_common(_MOST_TASKS) if task and count > 1]
        return tasks if len(tasks) > 1 else []


class Batch(NamedTuple):
    """As `Network.loss` takes them, on the network's device."""

    features: Tensor
    task: Tensor
    targets: Tensor


def batch_of(network: Network, dataset: FrameDataset, index: Ints) -> Batch:
    """Each tensor has the shape of `index`, and one more dimension."""
    frames, device = dataset[index.ravel()], network.zoom.device
    if frames.windows.shape[1] < network.depth:
        raise InputError(
            f"The policy that training starts from infers {', '.join(network.context)}. "
            "Turn pretrain.context back on."
        )
    windows = torch.as_tensor(frames.windows[:, -network.depth :], device=device)
    one_hot = np.equal.outer(list(dataset.tasks), np.array(network.tasks, str))
    task = torch.as_tensor(one_hot[frames.tasks], dtype=torch.float32, device=device)
    flat = network.features(windows), task, network.targets(windows, frames)
    return Batch(*(one.unflatten(0, index.shape) for one in flat))


def batches(
    network: Network, mix: BatchMix, size: int, balance: float, seed: int
) -> Iterator[Batch]:
    """Each (MEMBERS, size, n), without end.

    Several steps' frames are cut at once. A DataLoader with a WeightedRandomSampler takes 0.65 ms
    for each batch, of a 2 ms step.
    """
    rng, parts, real = np.random.default_rng(seed), mix.parts(size), mix.counts(size)[2]
    edges = [np.cumsum(_shares(network, frames, balance, seed))[:-1] for frames, _ in parts]
    # Each step reads from its own place in one table of noise, which is far cheaper than drawing.
    noisy = MEMBERS, real, batch_of(network, parts[0][0], np.zeros(1, int)).features.shape[1]
    drawn = rng.standard_normal(_NOISE_SIZE + math.prod(noisy), np.float32)
    noise = _REAL_INPUT_NOISE * torch.as_tensor(drawn, device=network.zoom.device)
    steps = _FRAMES_CUT // (MEMBERS * size) + 1
    while True:
        cut = [
            batch_of(network, frames, np.searchsorted(its, rng.random((steps, MEMBERS, count))))
            for its, (frames, count) in zip(edges, parts, strict=True)
        ]
        features, task, targets = (torch.cat(each, dim=2) for each in zip(*cut, strict=True))
        told = rng.random((steps, MEMBERS, size, 1)) >= _TASK_DROPOUT
        task *= torch.as_tensor(told, device=task.device)
        for step, place in enumerate(rng.integers(_NOISE_SIZE, size=steps)):
            features[step, :, size - real :] += noise[place : place + math.prod(noisy)].view(noisy)
        yield from map(Batch, features, task, targets)


def _shares(network: Network, dataset: FrameDataset, balance: float, seed: int) -> Floats:
    """(N,): the chance of drawing each frame."""
    actions, anchors = [], network.anchors.cpu().numpy()
    for start in range(0, len(dataset), _FRAMES_CUT):
        frames = dataset[start : start + _FRAMES_CUT]
        actions.append(frames.chunks[:, 0] - frames.windows[:, -1] @ anchors)
    weights = balanced(dataset.weights, np.concatenate(actions), dataset.changes(), balance, seed)
    return weights / weights.sum()
