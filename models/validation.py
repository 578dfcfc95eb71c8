"""Which of two policies acts more as it should, on episodes that neither trained on."""

from typing import NamedTuple, Self

import numpy as np

from robot_flywheel.config.settings import Settings
from robot_flywheel.episodes.episode import Split
from robot_flywheel.episodes.policy import Policy
from robot_flywheel.evaluation.holdout import (
    ErrorDifferences,
    Holdout,
    compare_errors,
    replay,
    spread_of,
)
from robot_flywheel.evaluation.slices import offline_slices
from robot_flywheel.training_set.data import TrainingData
from robot_flywheel.training_set.improved import improved_samples
from robot_flywheel.training_set.sample_weights import human_frames

_MOST_EPISODES = 64


class Agreement(NamedTuple):
    gaps: ErrorDifferences

    @property
    def worse_in(self) -> list[str]:
        """The slices and elements of the action in which the policy is shown to be worse."""
        return [one.name for one in (*self.gaps.parts, *self.gaps.biases) if one.worse]

    @property
    def errors(self) -> tuple[float, float]:
        """The policy's, and the reference's."""
        whole = self.gaps.whole
        ours, theirs = (np.inf if x is None else x for x in (whole.candidate, whole.reference))
        return ours, theirs

    def closer(self, margin: float = 0) -> bool:
        """Or no further by that share. A gain on average makes up for nothing in one slice."""
        return self.errors[0] < (1 + margin) * self.errors[1] and not self.worse_in


class Exemplars(NamedTuple):
    """The frames of a split in which a person drove well or, with none, what exploring found."""

    frames: Holdout
    settings: Settings

    @classmethod
    def of(cls, data: TrainingData, split: Split, settings: Settings) -> Self | None:
        view, fps = data.catalogue.view(split), settings.channels.fps
        if not (scored := human_frames(view, data.labels, fps, _MOST_EPISODES)):
            better = improved_samples(data, split, settings)
            scored = {one.episode: one.weights > 0 for one in better[-_MOST_EPISODES:]}
        if not scored:
            return None
        scale = spread_of(np.concatenate([one.action for one in scored]))
        return cls(Holdout(list(scored), list(scored.values()), scale), settings)

    def compare(self, policy: Policy, reference: Policy) -> Agreement:
        episodes, settings = self.frames.episodes, self.settings
        ours, theirs = (
            self.frames.of_guesses([one.action for one in replay(each, episodes)])
            for each in (policy, reference)
        )
        slices, rules = offline_slices(episodes, [{}] * len(episodes)), settings.evaluation.holdout
        return Agreement(
            compare_errors(ours, theirs, settings.channels.action.names, slices, rules)
        )
