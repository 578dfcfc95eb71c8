"""Training an encoder on generated pictures and marked frames, and fitting it to a mount."""

import copy
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor
from torch.nn import functional

from robot_flywheel import progress
from robot_flywheel.episodes.channels import Channels
from robot_flywheel.episodes.episode import Floats, Pictures
from robot_flywheel.models.encoders.keypoints import STRIDE, Encoder
from robot_flywheel.models.policy.train import device, one_thread, pace
from robot_flywheel.sim.optics import Shots

_LEARNING_RATES = 0.05, 8e-3
"""For the filters, and for everything else."""
_TUNING_SHARE = 0.2
"""Of those rates, once it has been trained."""
_AT_ONCE = 125
_REWEIGHTINGS = 5


class LabelledImages(NamedTuple):
    """Pictures with what is known of them. The rest is NaN."""

    pictures: Pictures
    keypoints: Floats
    """(N, K, 2)."""
    elements: Floats
    """(N, n) of the camera's channel."""

    @classmethod
    def of(cls, batches: Iterable[Shots]) -> "LabelledImages":
        parts = [(s.pictures, s.keypoints, np.column_stack([*s.facts.values()])) for s in batches]
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def untrained_encoder(channels: Channels, mirror: Sequence[int], seed: int) -> Encoder:
    with one_thread(), torch.random.fork_rng([]):
        torch.manual_seed(seed)
        return Encoder(channels, mirror)


def train_encoder(
    start: Encoder, sources: list[tuple[LabelledImages, int]], steps: int, seed: int
) -> Encoder:
    """A copy of `start`. Each batch takes so many pictures from each source."""
    encoder, rng = copy.deepcopy(start).to(device()).train(), np.random.default_rng(seed)
    filters = [p for p in encoder.parameters() if p.ndim == 4 and p.shape[2] > 1]
    others = [p for p in encoder.parameters() if p.ndim < 4 or p.shape[2] == 1]
    optimisers = _Orthogonal(filters), torch.optim.Adam(others, fused=True)
    care = _TUNING_SHARE if start.geometry.any() else 1
    with one_thread(), progress.bar("Training the encoder", steps) as advance:
        for step in range(1, steps + 1):
            drawn = [(marked, rng.integers(len(marked.pictures), size=n)) for marked, n in sources]
            batch = (np.concatenate([one[at][rows] for one, rows in drawn]) for at in range(3))
            encoder.zero_grad()
            _loss(encoder, *(torch.as_tensor(one, device=device()) for one in batch)).backward()
            for optimiser, rate in zip(optimisers, _LEARNING_RATES, strict=True):
                optimiser.param_groups[0]["lr"] = care * rate * pace(step / steps)
                optimiser.step()
            advance(1)
    return encoder.cpu().eval()


class _Orthogonal(torch.optim.Optimizer):
    """Momentum whose steps are equally long in every direction, as in the Muon optimiser.

    Torch's own takes no filters, and works in a precision that is slow on most CPUs.
    """

    def __init__(self, filters: list[torch.nn.Parameter]) -> None:
        super().__init__(filters, {"lr": 0})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        rate = self.param_groups[0]["lr"]
        for weights in self.param_groups[0]["params"]:
            momentum = self.state[weights].setdefault("momentum", torch.zeros_like(weights))
            ahead = momentum.lerp_(weights.grad, 0.1).lerp(weights.grad, 0.1).flatten(1)
            lengths, directions = torch.linalg.eigh(ahead @ ahead.T)
            scales = (lengths.clamp_min(0) + 1e-4 * lengths[-1] + 1e-20).rsqrt()
            even = (directions * scales) @ directions.T @ ahead
            weights.mul_(1 - 0.05 * rate).sub_(rate * even.reshape(weights.shape))


def _loss(encoder: Encoder, pictures: Tensor, keypoints: Tensor, elements: Tensor) -> Tensor:
    """The cells near a keypoint should have the say, and should all vote for it."""
    say, votes, flags = encoder.votes(pictures)
    known, truth = keypoints.isfinite().all(2), keypoints.nan_to_num().float()[..., None]
    near = (-(encoder.places - truth).square().sum(2) / (0.6 * STRIDE**2)).softmax(2)
    heat = -(near * say.log_softmax(2)).sum(2)
    each = (near * (votes - truth).abs().sum(2)).sum(2)
    together = ((say.softmax(2)[:, :, None] * votes).sum(3) - truth[..., 0]).abs().sum(2)
    located = heat + 0.3 * each + 1.5 * together.log1p()
    wanted = elements[:, encoder.is_flag, None].float()
    truths = wanted.nan_to_num().expand_as(flags)
    wrong = functional.binary_cross_entropy_with_logits(flags, truths, reduction="none")
    told = wrong * wanted.isfinite() * encoder.around(truth[..., 0])[:, None]
    return (located * known).mean() + 2 * told.sum((1, 2)).mean()


@torch.no_grad()
def find(encoder: Encoder, pictures: Pictures) -> tuple[Tensor, Tensor, Tensor]:
    """`Encoder.find`, for any number."""
    with one_thread():
        parts = [encoder.find(some) for some in torch.as_tensor(pictures).split(_AT_ONCE)]
    keypoints, flags, spread = map(torch.cat, zip(*parts, strict=True))
    return keypoints, flags, spread


def keypoint_errors(encoder: Encoder, marked: LabelledImages) -> Floats:
    """(N,) in pixels: the mean over each picture's known keypoints."""
    found = find(encoder, marked.pictures)[0].numpy()
    return np.nanmean(np.linalg.norm(found - marked.keypoints, axis=2), axis=1)


def fit_geometry(encoder: Encoder, site: LabelledImages, simulated: LabelledImages) -> None:
    """In place. It regresses on what the encoder finds, so that its habits are corrected too."""
    for place, marked in enumerate((site, simulated)):
        keypoints, flags, spread = find(encoder, marked.pictures)
        terms = encoder.terms(keypoints, flags).double().numpy()
        with threadpool_limits(1, "blas"):  # sums in a fixed order
            for element in np.flatnonzero(~encoder.is_flag):
                fitted = _robust(terms, marked.elements[:, element])
                encoder.geometry[place, :, element] = torch.as_tensor(fitted)
        if marked is site:
            encoder.usual_spread.copy_(spread.median())


def _robust(terms: Floats, wanted: Floats) -> Floats:
    weights = np.ones(len(wanted))
    for _ in range(_REWEIGHTINGS):
        weighed = terms.T * weights
        fitted = np.linalg.solve(weighed @ terms + 1e-4 * np.eye(len(weighed)), weighed @ wanted)
        misses = np.abs(terms @ fitted - wanted)
        weights = 1 / (1 + np.square(misses / (3 * np.median(misses) + 1e-12)))
    return fitted
