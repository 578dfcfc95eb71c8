"""The policy: a few small networks that vote. Their disagreement is its doubt."""

from collections.abc import Mapping
from itertools import pairwise, zip_longest

import torch
from torch import Tensor, nn
from torch.nn.functional import smooth_l1_loss

from robot_flywheel.episodes.channels import Channels
from robot_flywheel.episodes.episode import Floats

HISTORY = 3
"""Frames that the policy sees at once, newest last."""
MEMBERS = 4
WIDTH = 128
HALF_CONFIDENCE = 0.15
"""The members' spread, in standard deviations of the action, at which confidence is 0.5."""
SMOOTH_WITHIN = 0.1
"""The error, in the same units, under which the loss is quadratic."""


class Network(nn.Module):
    """Takes raw channels and returns raw actions: the normalisation travels with the weights."""

    depth = HISTORY
    """Rows in each of its windows. Its memory has one fewer."""
    context: tuple[str, ...] = ()
    """The scene values that it infers."""
    zoom: Tensor
    feature_mean: Tensor
    feature_gain: Tensor
    action_mean: Tensor
    action_scale: Tensor
    anchors: Tensor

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
        self.register_buffer("zoom", torch.ones(self.inputs))
        self.register_buffer("feature_mean", torch.zeros(features))
        self.register_buffer("feature_gain", torch.ones(features))
        self.register_buffer("action_mean", torch.zeros(actions))
        self.register_buffer("action_scale", torch.ones(actions))
        self.register_buffer("anchors", anchors_of(channels), persistent=False)
        self._is_anchored = bool(self.anchors.any())

    def normalise_to(self, windows: Tensor, actions: Tensor) -> None:
        """Fit the scales to (N, HISTORY, inputs) and (N, actions). A constant input is ignored."""
        self.zoom = 10 * inverse(windows[:, -1].std(0))
        raw = self._raw_features(windows)
        spread = raw.std(0)
        # An input that is never near zero has a flat magnified form. Scaling that up would
        # amplify rounding, which differs between runtimes.
        spread[self.inputs : 2 * self.inputs].clamp_(min=0.3)
        self.feature_mean, self.feature_gain = raw.mean(0), inverse(spread)
        actions = self.relative(windows, actions)
        self.action_mean, self.action_scale = actions.mean(0), actions.std(0).clamp_min(1e-6)

    def relative(self, windows: Tensor, actions: Tensor) -> Tensor:
        """What the members predict: each action, less the observation that it is a target for."""
        return actions - windows[:, -1] @ self.anchors if self._is_anchored else actions

    def features(self, windows: Tensor) -> Tensor:
        return ((self._raw_features(windows) - self.feature_mean) * self.feature_gain).clamp(-8, 8)

    def _raw_features(self, windows: Tensor) -> Tensor:
        """The newest frame, the same magnified around zero, and the changes between frames."""
        now, changes = windows[:, -1], windows[:, 1:] - windows[:, :-1]
        return torch.cat([now, torch.tanh(now * self.zoom), changes.flatten(1)], dim=1)

    def votes(self, features: Tensor, real: Tensor) -> Tensor:
        """(MEMBERS, B, actions), normalised. Inputs are (B, n), or (MEMBERS, B, n) to train."""
        first, second, last = self.weights
        # `baddbmm` and `relu_` train a fifth faster than `@`, `+` and `relu`.
        bias = torch.addcmul(self.biases[0], real, self.real_bias)
        hidden = torch.baddbmm(bias, features.expand(MEMBERS, -1, -1), first).relu_()
        hidden = torch.baddbmm(self.biases[1], hidden, second).relu_()
        return torch.baddbmm(self.biases[2], hidden, last)

    def targets(self, actions: Tensor, values: Mapping[str, Floats]) -> Tensor:
        """What `loss` takes, from relative actions and the frames' scene values."""
        return (actions - self.action_mean) / self.action_scale

    def loss(self, features: Tensor, real: Tensor, targets: Tensor) -> Tensor:
        return error(self.votes(features, real), targets).mean()

    def decide(self, windows: Tensor, real: Tensor) -> tuple[Tensor, Tensor]:
        votes = self.votes(self.features(windows), real)
        mean = votes.mean(0)
        variance = (votes - mean).square().mean((0, 2))
        confidence = 1 / (1 + variance / HALF_CONFIDENCE**2)
        action = mean * self.action_scale + self.action_mean
        return action + windows[:, -1] @ self.anchors if self._is_anchored else action, confidence

    def forward(
        self, memory: Tensor, fresh: Tensor, real: Tensor, *observations: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """One control step: action, confidence and the memory to pass to the next step."""
        now = torch.cat(observations, dim=1)[:, None]
        windows = torch.cat([torch.where(fresh[:, None, None], now, memory), now], dim=1)
        return *self.decide(windows, real[:, None]), windows[:, 1:]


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
