"""Imitation, on simulated frames, real frames or a mix of the two in every batch."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from robot_flywheel import progress
from robot_flywheel.config.training import Training
from robot_flywheel.episodes.channels import Channels
from robot_flywheel.episodes.episode import Ints
from robot_flywheel.models.policy.batches import BatchMix, batch_of, batches
from robot_flywheel.models.policy.dataset import FrameDataset
from robot_flywheel.models.policy.network import MEMBERS, Network, error

LOSS_POINTS = 20
"""How many times in a run the losses are noted."""

_INPUT_PENALTY = 2e-3
"""On each input that the first layer uses at all. A few dozen corrections leave room to tell
episodes apart by any stray input, and this makes the network look for the few that matter."""
_MOST_AT_ONCE = 50_000
"""Frames to fit the scales to, or to validate on."""


class TrainingRun(NamedTuple):
    network: Network
    real_fraction: float
    """As drawn. Calibrated frames do not count."""
    steps: list[int]
    training_loss: list[float]
    validation_loss: list[float]
    """Empty with no validation frames."""
    chosen_step: int


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def train(
    start: Network,
    mix: BatchMix,
    settings: Training,
    seed: int,
    validation: FrameDataset | None = None,
    on_steps: Callable[[int], None] | None = None,
) -> TrainingRun:
    """Train a copy of `start`. Each member draws its own batches.

    With real frames alone, the weights that do best on `validation` are kept. With simulated
    frames too the last are, since error on a few corrections says little about a closed loop.
    `on_steps` takes the place of its own progress bar.
    """
    size, counts = settings.batch_size, mix.counts(settings.batch_size)
    bar = nullcontext(on_steps) if on_steps else progress.bar("Training", settings.steps)
    with one_thread(), bar as advance:
        network = copy.deepcopy(start)
        network.add_tasks(mix.tasks(size))
        for frames, _ in mix.parts(size):
            network.normalise_later_to(*_sample(network, frames))
        drawn = batches(network.to(device()), mix, size, settings.balance, seed)
        real = (torch.arange(size, device=device())[:, None] >= counts[0]).float()
        validate = validation and _validator(network, validation)
        optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.01, fused=True)
        trained = TrainingRun(network, counts[2] / size, [], [], [], settings.steps)
        losses, best, keep_best = [], None, not sum(counts[:2])
        for step in range(1, settings.steps + 1):
            features, task, targets = next(drawn)
            loss = network.loss(features, real, task, targets)
            optimiser.zero_grad()
            (loss + _INPUT_PENALTY / MEMBERS * network.weights[0].norm(dim=2).sum()).backward()
            optimiser.param_groups[0]["lr"] = settings.learning_rate * pace(step / settings.steps)
            optimiser.step()
            losses.append(loss.detach())
            advance(1)
            if step * LOSS_POINTS // settings.steps > (step - 1) * LOSS_POINTS // settings.steps:
                trained.steps.append(step)
                trained.training_loss.append(torch.stack(losses).mean().item())
                losses.clear()
                if validate:
                    trained.validation_loss.append(validate())
                    if keep_best and trained.validation_loss[-1] == min(trained.validation_loss):
                        best = copy.deepcopy(network), step
    network, step = best or (network, settings.steps)
    return trained._replace(network=network.cpu(), chosen_step=step)


def _spaced(frames: FrameDataset) -> Ints:
    return np.arange(0, len(frames), len(frames) // _MOST_AT_ONCE + 1)


def _sample(network: Network, frames: FrameDataset) -> tuple[Tensor, Tensor]:
    windows, chunks, *_ = frames[_spaced(frames)]
    return torch.as_tensor(windows[:, -network.depth :]), torch.as_tensor(chunks)


def _validator(network: Network, frames: FrameDataset) -> Callable[[], float]:
    """It gives the network's present error on the next action, as at the site."""
    index = _spaced(frames)
    features, task, targets = batch_of(network, frames, index)

    @torch.no_grad()
    def validate() -> float:
        votes = network.votes(features, features.new_ones(1, 1), task)[0].mean(0)
        errors = error(votes, targets[:, : votes.shape[1]]).mean(1).cpu().numpy()
        return float(np.average(errors, weights=frames.weights[index]))

    return validate


def pace(done: float) -> float:
    """A short warm-up, then a cosine down to nearly nothing."""
    return min(done / 0.05, 1) * (0.501 + 0.499 * np.cos(np.pi * done))


@contextmanager
def one_thread() -> Iterator[None]:
    """Sums split across threads round differently, and a seed must give one result everywhere.

    The limit holds for the calling thread, so several trainings can run side by side.
    """
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def untrained(channels: Channels, frames: FrameDataset, seed: int) -> Network:
    """A new network, scaled to `frames`. It infers whichever scene values they carry."""
    network = Network(channels, seed)
    if values := frames[_spaced(frames)].scene_values:
        from robot_flywheel.experimental.context_policy import ContextNetwork

        network = ContextNetwork(channels, list(values), seed)
        network.normalise_values_to(values)
    with one_thread():
        network.normalise_to(*_sample(network, frames))
    return network
