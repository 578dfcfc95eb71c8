"""How well a policy predicts the next second of what people did."""

from collections.abc import Mapping

import numpy as np

from robot_flywheel.episodes.episode import Floats, Mask
from robot_flywheel.episodes.policy import Decision
from robot_flywheel.evaluation.holdout import Holdout, replay
from robot_flywheel.robot.runtime import OnnxPolicy


def chunk_errors(graph: bytes, holdout: Holdout) -> dict[str, float]:
    """The policy's, and that of holding the last recorded action. Empty if it predicts no chunk."""
    ours, holding = [], []
    policy = _KeepsChunks(OnnxPolicy(graph), len(holdout.scale))
    for episode, scored in zip(holdout.episodes, holdout.scored, strict=True):
        replay(policy, [episode])
        if not policy.chunks:
            return {}
        actions, chunks = episode.action / holdout.scale, np.stack(policy.chunks) / holdout.scale
        last = np.vstack([actions[:1], actions[:-1]])[:, None]
        ours.append(chunk_error(chunks, actions, scored))
        holding.append(chunk_error(np.broadcast_to(last, chunks.shape), actions, scored))
    means = {"candidate": float(np.mean(ours)), "repeat_last_action": float(np.mean(holding))}
    return means if np.isfinite(means["candidate"]) else {}


def chunk_error(chunks: Floats, actions: Floats, scored: Mask) -> float:
    """The root mean square of (T, steps, n) less (T, n), where both frames are `scored`."""
    frames = np.arange(len(actions))[:, None] + np.arange(chunks.shape[1])
    counted = scored[:, None] & np.append(scored, False).take(frames, mode="clip")
    return float(np.sqrt(np.mean((chunks[counted] - actions[frames[counted]]) ** 2)))


class _KeepsChunks:
    """For one episode at a time."""

    def __init__(self, policy: OnnxPolicy, actions: int) -> None:
        self._policy, self._actions, self.chunks = policy, actions, list[Floats]()

    def reset(self, mask: Mask) -> None:
        self._policy.reset(mask)
        self.chunks = []

    def act(self, observations: Mapping[str, Floats]) -> Decision:
        decision = self._policy.act(observations)
        if (chunk := self._policy.chunk(self._actions)) is not None:
            self.chunks.append(chunk[0])
        return decision
