"""A policy that infers a scene's hidden values from its history, and acts on what it infers.

It is not shown its own past actions. In training those are the expert's, who knows the values, so
it would read them back from there and then, on a robot, only confirm its own first guess.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
import torch
from scipy.signal import lfilter
from torch import Tensor, nn

from robot_flywheel.episodes.channels import Channels
from robot_flywheel.episodes.episode import Floats
from robot_flywheel.models.policy.dataset import HISTORY, Frames
from robot_flywheel.models.policy.network import MEMBERS, Network, inverse

_LEVEL_FRAMES, _MOTION_FRAMES = (3, 9, 27), (6, 40)
"""Time constants of the running means of each input, and of how much it changes in a frame."""
TRACES = len(_LEVEL_FRAMES) + len(_MOTION_FRAMES)
_WIDTH = 64


def traces_of(inputs: Floats) -> Floats:
    """(T, TRACES, n): the running means that a `ContextNetwork` holds after each of (T, n)."""

    def running(values: Floats, frames: int) -> Floats:
        return lfilter([1 / frames], [1, 1 / frames - 1], values - values[0], axis=0) + values[0]

    motion = np.abs(np.diff(inputs, axis=0, prepend=inputs[:1]))
    levels = [running(inputs, frames) for frames in _LEVEL_FRAMES]
    return np.stack([*levels, *(running(motion, frames) for frames in _MOTION_FRAMES)], axis=1)


class ContextNetwork(Network):
    """Its windows hold the traces, and then the frames.

    The long history reaches the action only through the inferred values, which learn from the
    simulator's truth alone. So it cannot be used to carry on as before.
    """

    depth = TRACES + HISTORY
    rates: Tensor
    trace_mean: Tensor
    trace_gain: Tensor
    value_mean: Tensor
    value_scale: Tensor

    def __init__(self, channels: Channels, names: Sequence[str], seed: int = 0) -> None:
        super().__init__(channels, seed, extra_features=len(names))
        self.context = tuple(names)
        traced, generator = TRACES * self.inputs, torch.Generator().manual_seed(seed + 1)
        sizes = list(pairwise([len(self.feature_mean) + traced, _WIDTH, _WIDTH, len(names)]))
        self.infer_weights = nn.ParameterList(
            torch.randn(MEMBERS, *size, generator=generator) * size[0] ** -0.5 for size in sizes
        )
        self.infer_biases = nn.ParameterList(torch.zeros(MEMBERS, 1, size[1]) for size in sizes)
        self.register_buffer("rates", 1 / torch.tensor([*_LEVEL_FRAMES, *_MOTION_FRAMES])[:, None])
        self.register_buffer("trace_mean", torch.zeros(traced))
        self.register_buffer("trace_gain", torch.ones(traced))
        self.register_buffer("value_mean", torch.zeros(len(names)))
        self.register_buffer("value_scale", torch.ones(len(names)))

    def normalise_to(self, windows: Tensor, chunks: Tensor) -> None:
        super().normalise_to(windows[:, TRACES:], chunks)
        raw = _raw_traces(windows)
        self.trace_mean, self.trace_gain = raw.mean(0), inverse(raw.std(0))

    def normalise_values_to(self, values: Mapping[str, Floats]) -> None:
        table = np.column_stack([values[name] for name in self.context]).astype(np.float64)
        self.value_mean = torch.tensor(np.nanmean(table, axis=0)).float()
        spread = torch.tensor(np.nanstd(table, axis=0)).float()
        # A value that is fixed now may vary once the simulator has been calibrated.
        self.value_scale = torch.where(spread > 1e-7, spread, 1.0)

    def features(self, windows: Tensor) -> Tensor:
        traced = ((_raw_traces(windows) - self.trace_mean) * self.trace_gain).clamp(-8, 8)
        return torch.cat([super().features(windows[:, TRACES:]), traced], dim=1)

    def infer(self, windows: Tensor) -> Tensor:
        """(B, values), in the order of `context` and in their own units."""
        return self._guesses(self.features(windows)).mean(0) * self.value_scale + self.value_mean

    def _guesses(self, features: Tensor) -> Tensor:
        first, second, last = self.infer_weights
        hidden = torch.relu(features @ first + self.infer_biases[0])
        hidden = torch.relu(hidden @ second + self.infer_biases[1])
        return hidden @ last + self.infer_biases[2]

    def votes(self, features: Tensor, real: Tensor, task: Tensor) -> tuple[Tensor, Tensor]:
        with torch.no_grad():
            guesses = self._guesses(features)
        recent = features[..., : self.inputs * (HISTORY + 1)].expand(MEMBERS, -1, -1)
        return super().votes(torch.cat([recent, guesses], dim=2), real, task)

    def targets(self, windows: Tensor, frames: Frames) -> Tensor:
        """The chunk, and then the values: NaN where they are not known, as on a robot."""
        unknown = np.full(len(windows), np.nan)
        table = np.column_stack([frames.scene_values.get(name, unknown) for name in self.context])
        truth = (torch.as_tensor(table).to(windows) - self.value_mean) / self.value_scale
        return torch.cat([super().targets(windows, frames), truth], dim=1)

    def loss(self, features: Tensor, real: Tensor, task: Tensor, targets: Tensor) -> Tensor:
        chunks, truth = targets.tensor_split([-len(self.context)], dim=2)
        errors = (self._guesses(features) - truth.nan_to_num()) * truth.isfinite()
        return super().loss(features, real, task, chunks) + errors.square().mean()

    def next_window(self, past: Tensor, fresh: Tensor, now: Tensor) -> tuple[Tensor, Tensor]:
        frames, remembered = super().next_window(past[:, TRACES:], fresh, now)
        motion = (now - frames[:, -2:-1]).abs()
        newest = torch.cat([now] * len(_LEVEL_FRAMES) + [motion] * len(_MOTION_FRAMES), dim=1)
        traces = torch.where(fresh, newest, past[:, :TRACES])
        traces = traces + self.rates * (newest - traces)
        return torch.cat([traces, frames], dim=1), torch.cat([traces, remembered], dim=1)


def _raw_traces(windows: Tensor) -> Tensor:
    """How far each input is from its running means, and how much it has been changing."""
    levels = len(_LEVEL_FRAMES)
    moved = windows[:, -1:] - windows[:, :levels]
    return torch.cat([moved, windows[:, levels:TRACES]], dim=1).flatten(1)
