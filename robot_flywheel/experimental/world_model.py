"""A world model: a few small networks that predict the next frame from the last few."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from robot_flywheel import progress
from robot_flywheel.episodes.channels import Channels
from robot_flywheel.episodes.episode import Episode, Floats, Ints
from robot_flywheel.models.policy.dataset import inputs_of
from robot_flywheel.models.policy.network import MEMBERS, anchors_of, error, inverse
from robot_flywheel.models.policy.train import one_thread, pace

LOOKBACK = 4
"""Frames and actions that it sees at once, newest last. A command can take that long to act."""
_WIDTH, _BATCH, _LEARNING_RATE = 96, 128, 6e-3
_BEND = 0.3
"""The hidden layers are scaled down, so that the linear path learns first."""


class Tape(NamedTuple):
    """Episodes end to end, a row for each frame."""

    seen: Tensor
    """(N, inputs)."""
    actions: Tensor
    """(N, actions)."""
    done: Ints
    """(N,) how many frames of its episode came before."""
    left: Ints
    """(N,) how many come after."""

    @classmethod
    def of(cls, episodes: Sequence[Episode], channels: Channels) -> Self:
        counts = [np.arange(len(one)) for one in episodes]
        return cls(
            torch.tensor(np.vstack([inputs_of(one, channels) for one in episodes])).float(),
            torch.tensor(np.vstack([one.action for one in episodes])).float(),
            np.concatenate(counts),
            np.concatenate([count[::-1] for count in counts]),
        )

    @property
    def owners(self) -> Ints:
        """(N,) which episode each row is from."""
        return np.cumsum(self.done == 0) - 1

    def rows(self, ahead: int = 1, most: int | None = None) -> Ints:
        """Those with `ahead` frames after them. With `most`, no more than that, evenly spaced."""
        rows = np.flatnonzero(self.left >= ahead)
        return rows[:: len(rows) // most + 1] if most else rows

    def past(self, rows: Ints) -> tuple[Tensor, Tensor]:
        """(B, LOOKBACK, n) frames and actions. Before an episode began, its first stands in."""
        index = rows[:, None] - np.minimum(np.arange(LOOKBACK)[::-1], self.done[rows, None])
        return self.seen[index], self.actions[index]


def shifted(past: Tensor, newest: Tensor) -> Tensor:
    """(B, LOOKBACK, n), a frame later."""
    return torch.cat([past[:, 1:], newest[:, None]], dim=1)


class WorldModel(nn.Module):
    """Takes and gives raw channels. Only training asks it about simulation."""

    def __init__(self, channels: Channels, tapes: Sequence[Tape], seed: int) -> None:
        """Untrained, and scaled to `tapes`."""
        super().__init__()
        self.anchors = anchors_of(channels)
        raw = torch.cat([self._raw_features(*tape.past(tape.rows())) for tape in tapes])
        changes = torch.cat([tape.seen.diff(dim=0)[tape.rows()] for tape in tapes])
        self.feature_mean, self.feature_gain = raw.mean(0), inverse(raw.std(0))
        self.change_scale = changes.square().mean(0).sqrt()
        self.change_gain = inverse(self.change_scale)
        # An element that never changes within an episode is carried along, and never judged.
        self.moving = self.change_gain > 0
        self.spread = raw[:, : len(self.moving)].std(0)

        features, inputs = raw.shape[1], len(self.moving)
        generator = torch.Generator().manual_seed(seed)
        sizes = list(pairwise([features, _WIDTH, _WIDTH, inputs]))
        self.weights = nn.ParameterList(
            torch.randn(MEMBERS, *size, generator=generator) * size[0] ** -0.5 for size in sizes
        )
        self.biases = nn.ParameterList(torch.zeros(MEMBERS, 1, size[1]) for size in sizes)
        self.real_bias = nn.Parameter(torch.zeros(MEMBERS, 1, _WIDTH))
        # Most of a robot's motion is linear in its commands, and a linear path extrapolates.
        self.linear = nn.Parameter(torch.zeros(MEMBERS, features, inputs))

    def _raw_features(self, frames: Tensor, actions: Tensor) -> Tensor:
        now = frames[:, -1]
        commands = actions - (now @ self.anchors)[:, None]
        return torch.cat([now, frames.diff(dim=1).flatten(1), commands.flatten(1)], dim=1)

    def features(self, frames: Tensor, actions: Tensor) -> Tensor:
        raw = self._raw_features(frames, actions)
        return ((raw - self.feature_mean) * self.feature_gain).clamp(-12, 12)

    def votes(self, features: Tensor, real: Tensor | float = 1.0) -> Tensor:
        """(MEMBERS, B, inputs) the next change, as a multiple of each element's usual one."""
        first, second, last = self.weights
        hidden = torch.relu(features @ first + self.biases[0] + real * self.real_bias)
        hidden = torch.relu(hidden @ second + self.biases[1])
        return _BEND * (hidden @ last + self.biases[2]) + features @ self.linear

    def predict(self, frames: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        """(B, inputs) the next frame, and (B,) how much the members disagree about it."""
        changes = self.votes(self.features(frames, actions))
        mean = changes.mean(0)
        disagreement = ((changes - mean) * self.moving).square().mean((0, 2)).sqrt()
        return frames[:, -1] + mean * self.change_scale, disagreement

    def surprise(self, tape: Tape) -> float:
        """The error in the worst-predicted frame, as a multiple of the usual change in a frame."""
        if not (len(rows := tape.rows()) and self.moving.any()):
            return np.nan
        changes = self.votes(self.features(*tape.past(rows)))
        errors = (tape.seen.diff(dim=0)[rows] * self.change_gain - changes.mean(0)).abs()
        return float(errors[:, self.moving].mean(1).max())


def train_world(
    channels: Channels, real: Tape, simulated: Tape | None, steps: int, seed: int
) -> WorldModel:
    """Simulated transitions, if there are any, are half of each batch. Members draw their own."""
    tapes, rng = [real, *([simulated] if simulated else [])], np.random.default_rng(seed)
    count = _BATCH // len(tapes)
    flags = (torch.arange(count * len(tapes)) < count).float()[:, None]
    with one_thread(), progress.bar("Training the world model", steps) as advance:
        model = WorldModel(channels, tapes, seed)
        features = torch.cat([model.features(*tape.past(tape.rows())) for tape in tapes])
        targets = torch.cat([tape.seen.diff(dim=0)[tape.rows()] for tape in tapes])
        targets *= model.change_gain
        edges = list(pairwise(np.cumsum([0, *(len(tape.rows()) for tape in tapes)])))
        optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.01, fused=True)
        for step in range(1, steps + 1):
            optimiser.param_groups[0]["lr"] = _LEARNING_RATE * pace(step / steps)
            rows = np.hstack([rng.integers(*edge, (MEMBERS, count)) for edge in edges])
            optimiser.zero_grad()
            error(model.votes(features[rows], flags), targets[rows]).mean().backward()
            optimiser.step()
            advance(1)
    return model.requires_grad_(False)


def open_loop_errors(model: WorldModel, tape: Tape, steps: int) -> dict[str, Floats]:
    """(inputs,) RMSE after `steps` logged actions, for the model and two naive forecasts.

    Empty if no episode is that long.
    """
    if not len(rows := tape.rows(steps, most=4000)):
        return {}
    frames, _ = tape.past(rows)
    now, velocity = frames[:, -1], frames[:, -1] - frames[:, -2]
    for step in range(steps):
        frames = shifted(frames, model.predict(frames, tape.past(rows + step)[1])[0])
    forecasts = {
        "model": frames[:, -1],
        "constant_velocity": now + steps * velocity,
        "no_change": now,
    }
    return {
        name: (forecast - tape.seen[rows + steps]).square().mean(0).sqrt().numpy()
        for name, forecast in forecasts.items()
    }
