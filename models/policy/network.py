"""The policy: a few small networks that vote. Their disagreement is its doubt."""

from collections.abc import Sequence
from itertools import pairwise, zip_longest

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import smooth_l1_loss

from robot_flywheel.episodes.channels import Channels
from robot_flywheel.models.policy.dataset import HISTORY, Frames, chunk_steps

MEMBERS = 4
WIDTH = 128
HALF_CONFIDENCE = 0.15
"""The members' spread, in standard deviations of the action, at which confidence is 0.5."""
SMOOTH_WITHIN = 0.1
"""The error, in the same units, under which the loss is quadratic."""


class Network(nn.Module):
    """Takes raw channels and returns raw actions: the normalisation travels with the weights."""

    depth = HISTORY
    """Rows in each of its windows. It remembers one fewer."""
    context: tuple[str, ...] = ()
    """The scene values that it infers."""
    tasks: tuple[str, ...] = ()
    """The instructions that it tells apart."""
    zoom: Tensor
    feature_mean: Tensor
    feature_gain: Tensor
    action_mean: Tensor
    action_scale: Tensor
    later_mean: Tensor
    later_scale: Tensor
    anchors: Tensor
    interpolation: Tensor

    def __init__(self, channels: Channels, seed: int = 0, extra_features: int = 0) -> None:
        super().__init__()
        self.channels = channels
        self.inputs = sum(len(channel.names) for channel in channels.observations.values())
        features, actions = self.inputs * (HISTORY + 1), len(channels.action.names)
        generator = torch.Generator().manual_seed(seed)
        sizes = list(pairwise([features + extra_features, WIDTH, WIDTH, actions]))
        self.weights = nn.ParameterList(
            torch.randn(MEMBERS, *size, generator=generator) * size[0] ** -0.5 for size in sizes
        )
        self.biases = nn.ParameterList(torch.zeros(MEMBERS, 1, size[1]) for size in sizes)
        # Simulation and the site can demand different actions for one observation, so the network
        # is told which it is in. This starts at zero, where it stays until real frames arrive.
        self.real_bias = nn.Parameter(torch.zeros(MEMBERS, 1, WIDTH))
        self.task_bias = nn.Parameter(torch.zeros(MEMBERS, 0, WIDTH))
        steps = chunk_steps(channels.fps)
        later = (len(steps) - 1) * actions
        self.later_weights = nn.Parameter(torch.zeros(MEMBERS, WIDTH, later))
        self.later_bias = nn.Parameter(torch.zeros(MEMBERS, 1, later))
        self.register_buffer("zoom", torch.ones(self.inputs))
        self.register_buffer("feature_mean", torch.zeros(features))
        self.register_buffer("feature_gain", torch.ones(features))
        self.register_buffer("action_mean", torch.zeros(actions))
        self.register_buffer("action_scale", torch.ones(actions))
        self.register_buffer("later_mean", torch.zeros(later))
        self.register_buffer("later_scale", torch.zeros(later))
        self.register_buffer("anchors", anchors_of(channels), persistent=False)
        shares = [np.interp(range(steps[-1] + 1), steps, one) for one in np.eye(len(steps))]
        self.register_buffer("interpolation", torch.tensor(np.array(shares).T).float(), False)
        self._is_anchored = bool(self.anchors.any())

    @property
    def memory_size(self) -> int:
        return (self.depth - 1) * self.inputs + len(self.interpolation) * len(self.action_mean)

    def normalise_to(self, windows: Tensor, chunks: Tensor) -> None:
        """Fit the scales to some `Frames`. A constant input is ignored."""
        self.zoom = 10 * inverse(windows[:, -1].std(0))
        raw = self._raw_features(windows)
        spread = raw.std(0)
        # An input that is never near zero has a flat magnified form. Scaling that up would
        # amplify rounding, which differs between runtimes.
        spread[self.inputs : 2 * self.inputs].clamp_(min=0.3)
        self.feature_mean, self.feature_gain = raw.mean(0), inverse(spread)
        actions = self.relative(windows, chunks)[:, 0]
        self.action_mean, self.action_scale = actions.mean(0), actions.std(0).clamp_min(1e-6)

    def normalise_later_to(self, windows: Tensor, chunks: Tensor) -> None:
        """Only the steps that have no scale yet, since no training data has reached that far."""
        later = self.relative(windows, chunks)[:, 1:].flatten(1)
        mean = later.nanmean(0)
        scale = (later - mean).square().nanmean(0).sqrt().clamp_min(1e-6)
        new = (self.later_scale == 0) & scale.isfinite()
        self.later_mean[new], self.later_scale[new] = mean[new], scale[new]

    def add_tasks(self, tasks: Sequence[str]) -> None:
        """A new task starts as no task at all."""
        new = tuple(task for task in tasks if task not in self.tasks)
        self.tasks += new
        self.task_bias = nn.Parameter(nn.functional.pad(self.task_bias.data, (0, 0, 0, len(new))))

    def relative(self, windows: Tensor, chunks: Tensor) -> Tensor:
        """What the members predict: each action, less the observation that it is a target for."""
        return chunks - windows[:, -1:] @ self.anchors if self._is_anchored else chunks

    def features(self, windows: Tensor) -> Tensor:
        return ((self._raw_features(windows) - self.feature_mean) * self.feature_gain).clamp(-8, 8)

    def _raw_features(self, windows: Tensor) -> Tensor:
        """The newest frame, the same magnified around zero, and the changes between frames."""
        now, changes = windows[:, -1], windows[:, 1:] - windows[:, :-1]
        return torch.cat([now, torch.tanh(now * self.zoom), changes.flatten(1)], dim=1)

    def votes(self, features: Tensor, real: Tensor, task: Tensor) -> tuple[Tensor, Tensor]:
        """On the next action, and on the later ones: (MEMBERS, B, n), normalised.

        Inputs are (B, n), or (MEMBERS, B, n) to train. `task` is one-hot, or zeros for none.
        """
        first, second, last = self.weights
        # `baddbmm` and `relu_` train a fifth faster than `@`, `+` and `relu`.
        bias = torch.addcmul(self.biases[0], real, self.real_bias)
        bias = bias + task @ self.task_bias if self.tasks else bias
        hidden = torch.baddbmm(bias, features.expand(MEMBERS, -1, -1), first).relu_()
        hidden = torch.baddbmm(self.biases[1], hidden, second).relu_()
        # Detached, so that the second ahead takes nothing from the action that drives the robot.
        later = torch.baddbmm(self.later_bias, hidden.detach(), self.later_weights)
        return torch.baddbmm(self.biases[2], hidden, last), later

    def targets(self, windows: Tensor, frames: Frames) -> Tensor:
        """What `loss` takes: the normalised chunk, flat. NaN where it is not known."""
        chunks = self.relative(windows, torch.as_tensor(frames.chunks, device=windows.device))
        mean = torch.cat([self.action_mean, self.later_mean])
        return (chunks.flatten(1) - mean) / torch.cat([self.action_scale, self.later_scale])

    def loss(self, features: Tensor, real: Tensor, task: Tensor, targets: Tensor) -> Tensor:
        action, later = self.votes(features, real, task)
        now, then = targets.split([action.shape[2], later.shape[2]], dim=2)
        then = torch.where(then.isfinite(), then, later.detach())
        return error(action, now).mean() + smooth_l1_loss(later, then)

    def decide(self, windows: Tensor, real: Tensor, task: Tensor) -> tuple[Tensor, Tensor]:
        """One second of actions, (B, steps, actions), and the confidence in the first."""
        votes, later_votes = self.votes(self.features(windows), real, task)
        mean = votes.mean(0)
        variance = (votes - mean).square().mean((0, 2))
        action = (mean * self.action_scale + self.action_mean)[:, None]
        later = later_votes.mean(0) * self.later_scale + self.later_mean
        shape = -1, self.interpolation.shape[1] - 1, len(self.action_mean)
        later = torch.where(self.later_scale.view(shape) > 0, later.view(shape), action)
        chunk = self.interpolation @ torch.cat([action, later], dim=1)
        chunk = chunk + windows[:, -1:] @ self.anchors if self._is_anchored else chunk
        return chunk, 1 / (1 + variance / HALF_CONFIDENCE**2)

    def next_window(self, past: Tensor, fresh: Tensor, now: Tensor) -> tuple[Tensor, Tensor]:
        """From (B, depth - 1, inputs) and (B, 1, inputs): the window, and what to remember."""
        window = torch.cat([torch.where(fresh, now, past), now], dim=1)
        return window, window[:, 1:]

    def forward(
        self, memory: Tensor, fresh: Tensor, real: Tensor, task: Tensor, *observations: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """One control step: action, confidence and the next step's memory, which ends in the chunk.

        Only the chunk's first action is taken, so that every step answers to what it sees.
        """
        past = memory[:, : (self.depth - 1) * self.inputs].reshape(-1, self.depth - 1, self.inputs)
        now = torch.cat(observations, dim=1)[:, None]
        window, past = self.next_window(past, fresh[:, None, None], now)
        chunk, confidence = self.decide(window, real[:, None], task)
        return chunk[:, 0], confidence, torch.cat([past.flatten(1), chunk.flatten(1)], dim=1)


def error(votes: Tensor, targets: Tensor) -> Tensor:
    """Nearly absolute error, so that an operator's slip pulls no harder than a good frame."""
    return smooth_l1_loss(votes, targets, beta=SMOOTH_WITHIN, reduction="none")


def anchors_of(channels: Channels) -> Tensor:
    """(inputs, actions): 1 where an action has an input's name and declared unit.

    A joint's target lies close to where the joint is. Only the difference moves the arm, and a
    small network would lose that in the error of predicting the whole.
    """
    seen = [
        element
        for channel in channels.observations.values()
        for element in zip_longest(channel.names, channel.units or ())
    ]
    action = channels.action
    anchors = torch.zeros(len(seen), len(action.names))
    for column, element in enumerate(zip(action.names, action.units or (), strict=False)):
        if element in seen:
            anchors[seen.index(element), column] = 1
    return anchors


def inverse(spread: Tensor) -> Tensor:
    return torch.where(spread > 1e-7, 1 / spread, 0.0)
