"""How closely a policy follows what people did, on episodes that it never trained on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from robot_flywheel.episodes.episode import Episode, Floats, Mask
from robot_flywheel.episodes.policy import Decision, Policy


def replay(policy: Policy, episodes: Sequence[Episode]) -> list[Decision]:
    """What the policy would have decided in each recorded frame: (T, n) and (T,) an episode."""
    lengths = np.array([len(episode) for episode in episodes])
    starts = np.cumsum(lengths) - lengths
    channels = {
        key: np.concatenate([episode.observations[key] for episode in episodes])
        for key in episodes[0].observations
    }
    actions = np.zeros((lengths.sum(), episodes[0].action.shape[1]), np.float32)
    confidence = np.zeros(lengths.sum(), np.float32)
    policy.reset(np.ones(len(episodes), bool))
    for step in range(lengths.max()):
        rows, going = starts + np.minimum(step, lengths - 1), step < lengths
        decision = policy.act({key: values[rows] for key, values in channels.items()})
        actions[rows[going]], confidence[rows[going]] = (part[going] for part in decision)
    return list(map(Decision, np.split(actions, starts[1:]), np.split(confidence, starts[1:])))


class Holdout(NamedTuple):
    """Each method gives one root-mean-square error an episode, (N,), in units of `scale`."""

    episodes: Sequence[Episode]
    scored: Sequence[Mask]
    """For each episode, the frames in which a person drove well."""
    scale: Floats
    """(n,) the spread of each action."""

    def error_of(self, policy: Policy) -> Floats:
        return self._errors([decision.action for decision in replay(policy, self.episodes)])

    def error_of_repeating(self) -> Floats:
        """Repeat the last recorded action. Hard to beat offline, and useless on a robot."""
        return self._errors([np.vstack([e.action[:1], e.action[:-1]]) for e in self.episodes])

    def error_of_constant(self, action: Floats) -> Floats:
        return self._errors([action[None]] * len(self.episodes))

    def _errors(self, predicted: Sequence[Floats]) -> Floats:
        return np.array(
            [
                np.sqrt(np.mean(((guess - episode.action) / self.scale)[frames] ** 2))
                for guess, episode, frames in zip(
                    predicted, self.episodes, self.scored, strict=True
                )
            ]
        )


def shown_worse(errors: Floats, reference: Floats, margin: float, alpha: float = 0.05) -> bool:
    """A one-sided paired t test that `errors` exceed `reference` by the share `margin`.

    An error that is not a number is worse, and one episode shows nothing.
    """
    if not np.isfinite(errors).all():
        return True
    excess = errors - (1 + margin) * reference
    if len(excess) < 2:
        return False
    standard_error = excess.std(ddof=1) / np.sqrt(len(excess))
    return bool(excess.mean() > stdtrit(len(excess) - 1, 1 - alpha) * standard_error)
