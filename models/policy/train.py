"""Imitation, on simulated frames, real frames or a mix of the two in every batch."""

import copy
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding

from robot_flywheel import progress
from robot_flywheel.config.training import Training
from robot_flywheel.episodes.channels import Channels
from robot_flywheel.episodes.episode import Floats
from robot_flywheel.errors import InputError
from robot_flywheel.models.policy.balance import balanced
from robot_flywheel.models.policy.frames import Frames
from robot_flywheel.models.policy.network import MEMBERS, Network, error

LOSS_POINTS = 20
"""How many times in a run the losses are noted."""

_INPUT_PENALTY = 2e-3
"""On each input that the first layer uses at all. A few dozen corrections leave room to tell
episodes apart by any stray input, and this makes the network look for the few that matter."""
_REAL_INPUT_NOISE = 0.05
"""It keeps the network from telling a few dozen corrections apart by stray inputs."""
_NOISE_SIZE, _STEPS_DRAWN = 1 << 20, 100


class BatchMix(NamedTuple):
    sim: Frames | None = None
    real: Frames | None = None
    real_fraction: float = 0.0
    """Of each batch, when there are simulated frames too."""
    calibrated: Frames | None = None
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
    validation: Frames | None = None,
    on_steps: Callable[[int], None] | None = None,
) -> TrainingRun:
    """Train a copy of `start`. Each member draws its own batches.

    With real frames alone, the weights that do best on `validation` are kept. With simulated
    frames too the last are, since error on a few corrections says little about a closed loop.
    `on_steps` takes the place of its own progress bar.
    """
    counts = mix.counts(settings.batch_size)
    bar = nullcontext(on_steps) if on_steps else progress.bar("Training", settings.steps)
    with one_thread(), bar as advance:
        network = copy.deepcopy(start).to(device())
        tables = [
            _table(network, balanced(_relative(start, frames), settings.balance, seed))
            for frames, count in zip((mix.sim, mix.calibrated, mix.real), counts, strict=True)
            if frames and count
        ]
        batches = _batches(tables, counts, np.random.default_rng(seed))
        real = (torch.arange(settings.batch_size, device=device())[:, None] >= counts[0]).float()
        held_out = validation and _table(network, _relative(start, validation))
        optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.01, fused=True)
        trained = TrainingRun(network, counts[2] / settings.batch_size, [], [], [], settings.steps)
        losses, best, keep_best = [], None, not sum(counts[:2])

        for step in range(1, settings.steps + 1):
            features, targets = next(batches)
            loss = network.loss(features, real, targets)
            optimiser.zero_grad()
            (loss + _INPUT_PENALTY / MEMBERS * network.weights[0].norm(dim=2).sum()).backward()
            optimiser.param_groups[0]["lr"] = settings.learning_rate * pace(step / settings.steps)
            optimiser.step()
            losses.append(loss.item())
            advance(1)
            if step * LOSS_POINTS // settings.steps > (step - 1) * LOSS_POINTS // settings.steps:
                trained.steps.append(step)
                trained.training_loss.append(float(np.mean(losses)))
                losses.clear()
                if held_out:
                    trained.validation_loss.append(_loss_as_real(network, held_out))
                    if keep_best and trained.validation_loss[-1] == min(trained.validation_loss):
                        best = copy.deepcopy(network), step
    network, step = best or (network, settings.steps)
    return trained._replace(network=network.cpu(), chosen_step=step)


def _relative(network: Network, frames: Frames) -> Frames:
    if frames.windows.shape[1] < network.depth:
        raise InputError(
            f"The policy that training starts from infers {', '.join(network.context)}. "
            "Turn pretrain.context back on."
        )
    frames = frames._replace(windows=frames.windows[:, -network.depth :])
    actions = network.relative(torch.as_tensor(frames.windows), torch.as_tensor(frames.actions))
    return frames._replace(actions=actions.numpy())


class _Table(NamedTuple):
    """Frames with relative actions, ready on the device."""

    features: Tensor
    targets: Tensor
    shares: Floats


def _table(network: Network, frames: Frames) -> _Table:
    where = network.zoom.device
    return _Table(
        network.features(torch.as_tensor(frames.windows, device=where)),
        network.targets(torch.as_tensor(frames.actions, device=where), frames.scene_values),
        frames.weights / frames.weights.sum(),
    )


def _batches(
    tables: list[_Table], counts: tuple[int, int, int], rng: np.random.Generator
) -> Iterator[tuple[Tensor, Tensor]]:
    """Features and targets, (MEMBERS, B, n), without end. Real frames come last.

    A DataLoader with a WeightedRandomSampler takes 0.65 ms a batch and this 0.15, of a 2 ms step.
    """
    features = torch.cat([table.features for table in tables])
    targets = torch.cat([table.targets for table in tables])
    starts = np.cumsum([0, *(len(table.shares) for table in tables[:-1])])
    edges = [np.cumsum(table.shares)[:-1] for table in tables]
    # Each step reads from its own place in one table of noise, which is far cheaper than drawing.
    noisy = MEMBERS, counts[2], features.shape[1]
    drawn = rng.standard_normal(_NOISE_SIZE + math.prod(noisy), np.float32)
    noise = _REAL_INPUT_NOISE * torch.as_tensor(drawn, device=features.device)
    while True:
        rows = [
            start + np.searchsorted(its, rng.random((_STEPS_DRAWN, MEMBERS, count)))
            for start, its, count in zip(starts, edges, filter(None, counts), strict=True)
        ]
        for index in torch.as_tensor(np.concatenate(rows, axis=2), device=features.device):
            batch, place = embedding(index, features), rng.integers(_NOISE_SIZE)
            batch[:, sum(counts[:2]) :] += noise[place : place + math.prod(noisy)].view(noisy)
            yield batch, embedding(index, targets)


@torch.no_grad()
def _loss_as_real(network: Network, table: _Table) -> float:
    votes = network.votes(table.features, table.features.new_ones(1, 1)).mean(0)
    errors = error(votes, table.targets[:, : votes.shape[1]])
    return float(np.sum(errors.mean(1).cpu().numpy() * table.shares))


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


def untrained(channels: Channels, frames: Frames, seed: int) -> Network:
    """A new network, scaled to `frames`. It infers whichever scene values they carry."""
    network = Network(channels, seed)
    if frames.scene_values:
        from robot_flywheel.experimental.context_policy import ContextNetwork

        network = ContextNetwork(channels, list(frames.scene_values), seed)
        network.normalise_values_to(frames.scene_values)
    windows = torch.as_tensor(frames.windows[:, -network.depth :])
    with one_thread():
        network.normalise_to(windows, torch.as_tensor(frames.actions))
    return network
