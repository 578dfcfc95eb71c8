"""A network behind the `Policy` interface, for releases to be checked against."""

import numpy as np
import torch

from robot_flywheel.episodes.episode import Episode, Origin
from robot_flywheel.episodes.policy import Decision
from robot_flywheel.models.policy.dataset import dataset_of
from robot_flywheel.training_set.samples import Sample


class TorchPolicy:
    def __init__(self, network, real):
        self._network, self._real = network, real
        self._fresh = torch.ones(0, dtype=torch.bool)

    def reset(self, mask):
        if len(mask) != len(self._fresh):
            self._memory = torch.zeros(len(mask), self._network.memory_size)
            self._fresh = torch.ones(len(mask), dtype=torch.bool)
        self._fresh |= torch.tensor(mask)

    @torch.no_grad()
    def act(self, observations):
        network = self._network
        keys = network.channels.observations
        inputs = (torch.tensor(np.asarray(observations[key], np.float32)) for key in keys)
        real = torch.full(self._fresh.shape, float(self._real))
        state = self._memory, self._fresh, real, torch.zeros(1, len(network.tasks))
        action, confidence, self._memory = network(*state, *inputs)
        self._fresh = torch.zeros_like(self._fresh)
        return Decision(action.numpy(), confidence.numpy())


def shown(x, action, task=None):
    """An episode with the one channel `x`."""
    x, action = np.float32(x), np.float32(action)
    times, driven = np.arange(len(x)) / 10, np.ones(len(x), bool)
    return Episode(0, times, {"x": x}, action, driven, origin=Origin(task=task))


def dataset(channels, *episodes, context=False):
    return dataset_of([Sample.whole(one, "demonstration") for one in episodes], channels, context)


@torch.no_grad()
def first_actions(network, frames, real):
    told = torch.zeros(1, len(network.tasks))
    chunk, _ = network.decide(torch.tensor(frames[:].windows), torch.tensor([float(real)]), told)
    return chunk[:, 0].numpy()
