"""Imagined rollouts: pushed off a person's path, and labelled with the way back to it.

The model only predicts how a rollout differs from the real episode. With no push it gives back
the episode exactly, so the model's bias cancels and the sensors' real noise is kept.

The labels teach only a return to the path. They cannot teach a grip that no operator showed.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from robot_flywheel.config.world_model import WorldModelSettings
from robot_flywheel.episodes.channels import Channels
from robot_flywheel.episodes.episode import Episode, Floats, Ints
from robot_flywheel.experimental.world_model import Tape, WorldModel, shifted
from robot_flywheel.models.policy.network import inverse

_RETURN_STEPS = 6
"""A label, if it were held this long, would bring the rollout back to the path."""
_EFFORT = 0.05
"""The cost of changing an action, beside the effect of the action that has the most."""
_TRUSTED_SHARE = 0.95
"""Of real validation transitions, on which the members disagree less than the limit."""


class Rollout(NamedTuple):
    episode: Episode
    """The real one up to the push, and then the imagined frames with their labels."""
    imagined: int
    """How many frames those are."""


class _State(NamedTuple):
    """Of B rollouts, each about to act at one of a tape's `rows`."""

    rows: Ints
    frames: Tensor
    actions: Tensor


def disagreement_limit(model: WorldModel, validation: Tape) -> float:
    _, disagreement = model.predict(*validation.past(validation.rows(most=4000)))
    return float(disagreement.quantile(_TRUSTED_SHARE))


def imagine(
    model: WorldModel,
    channels: Channels,
    corrections: Sequence[tuple[Episode, Floats]],
    limit: float,
    settings: WorldModelSettings,
    seed: int,
) -> tuple[list[Rollout], int]:
    """Rollouts from frames drawn by their weights, and how many were begun.

    Each ends before the first step on which the members disagree by more than `limit`.
    """
    episodes, weights = zip(*corrections, strict=True)
    tape, rng = Tape.of(episodes, channels), np.random.default_rng(seed)
    weight, span = np.concatenate(weights), settings.rollout_steps + _RETURN_STEPS
    rows = tape.rows(span)
    rows = rows[(weight[rows[:, None] + np.arange(span)] > 0).all(axis=1)]
    if not len(rows):
        return [], 0
    starts = rng.choice(rows, settings.rollouts, p=weight[rows] / weight[rows].sum())
    driven = np.flatnonzero(weight)
    paths = _Paths(model, tape, _freedom(model, tape, driven))
    push = torch.tensor(rng.normal(0, settings.push, (len(starts), len(paths.freedom)))).float()

    state = _State(starts, *tape.past(starts))
    gain, shown = paths.gain(state), tape.actions[driven]
    frames, labels, doubts = [], [], []
    for _ in range(settings.rollout_steps):
        state, disagreement = paths.step(state, push)
        back = (gain @ paths.drift(state, 0 * push)[..., None])[..., 0] * paths.freedom
        frames.append(state.frames[:, -1])
        labels.append((tape.actions[state.rows] - back).clamp(shown.amin(0), shown.amax(0)))
        doubts.append(disagreement)
    kept = (torch.stack(doubts, dim=1) <= limit).cumprod(dim=1).sum(dim=1).tolist()
    seen, actions = torch.stack(frames, dim=1).numpy(), torch.stack(labels, dim=1).numpy()
    owners = tape.owners[starts]
    return [
        _spliced(episodes[owner], tape.done[start] + 1, seen[n, :k], actions[n, :k], channels)
        for n, (owner, start, k) in enumerate(zip(owners, starts, kept, strict=True))
        if k
    ], len(starts)


def _freedom(model: WorldModel, tape: Tape, driven: Ints) -> Tensor:
    """(actions,) how much a person varies each within an episode. A switch is left alone."""
    actions = (tape.actions - tape.seen @ model.anchors)[driven].numpy()
    parts = np.split(actions, np.flatnonzero(np.diff(tape.owners[driven])) + 1)
    graded = [len(column.unique()) > 2 for column in tape.actions[driven].T]
    return torch.tensor(np.mean([part.std(axis=0) for part in parts], axis=0) * graded).float()


class _Paths:
    """The model, made exact along a tape. Offsets to actions are in units of `freedom`."""

    def __init__(self, model: WorldModel, tape: Tape, freedom: Tensor) -> None:
        self._model, self._tape, self.freedom = model, tape, freedom
        predicted, _ = model.predict(*tape.past(np.arange(len(tape.seen))))
        self._missed = tape.seen.roll(-1, dims=0) - predicted

    def step(self, state: _State, offset: Tensor) -> tuple[_State, Tensor]:
        actions = state.actions.clone()
        actions[:, -1] += offset * self.freedom
        predicted, disagreement = self._model.predict(state.frames, actions)
        frames, rows = shifted(state.frames, predicted + self._missed[state.rows]), state.rows + 1
        return _State(rows, frames, shifted(actions, self._tape.actions[rows])), disagreement

    def drift(self, state: _State, offset: Tensor) -> Tensor:
        """(B, inputs) how far off the path it ends, in each element's standard deviations."""
        for _ in range(_RETURN_STEPS):
            state, _ = self.step(state, offset)
        return (state.frames[:, -1] - self._tape.seen[state.rows]) * inverse(self._model.spread)

    def gain(self, on_path: _State) -> Tensor:
        """(B, actions, inputs): the offset that would cause a drift, by damped least squares."""
        each = torch.eye(len(self.freedom))
        effects = torch.stack([2 * self.drift(on_path, offset / 2) for offset in each], dim=1)
        normal = effects @ effects.mT
        damping = _EFFORT * normal.diagonal(dim1=1, dim2=2).amax(dim=1) + 1e-9
        return torch.linalg.solve(normal + damping[:, None, None] * each, effects)


def _spliced(real: Episode, at: int, seen: Floats, actions: Floats, channels: Channels) -> Rollout:
    edges = np.cumsum([len(channel.names) for channel in channels.observations.values()])
    parts = zip(channels.observations, np.split(seen, edges[:-1], axis=1), strict=True)
    episode = replace(
        real,
        timestamps=real.timestamps[: at + len(seen)],
        observations={key: np.vstack([real.observations[key][:at], part]) for key, part in parts},
        action=np.vstack([real.action[:at], actions]),
        takeover=real.takeover[: at + len(seen)],
        confidence=None,
    )
    return Rollout(episode, len(seen))
