"""Episodes with a weight for each frame."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from robot_flywheel.episodes.episode import Episode, Floats

Reason: TypeAlias = Literal[
    "demonstration",
    "correction",
    "autonomous",
    "successful",
    "improved",
    "expert",
    "multiplied",
    "coached",
    "imagined",
    "recorded",
]


class Sample(NamedTuple):
    episode: Episode
    """Its video stays in the store, by reference."""
    weights: Floats
    """(T,). A frame that weighs 0 is not imitated."""
    reason: Reason
    """Why it is there. Of a correction, only the frames that a person drove are that."""

    @classmethod
    def whole(cls, episode: Episode, reason: Reason) -> "Sample":
        return cls(episode, np.ones(len(episode)), reason)


class Samples:
    """Read or simulated when first used, and then kept."""

    def __init__(self, load: Callable[[], Iterable[Sample]] = tuple) -> None:
        self._load = load

    @cached_property
    def _loaded(self) -> list[Sample]:
        return [one for one in self._load() if one.weights.any()]

    def __iter__(self) -> Iterator[Sample]:
        return iter(self._loaded)

    def __len__(self) -> int:
        return len(self._loaded)

    def where(self, keep: Callable[[Sample], bool]) -> "Samples":
        return Samples(lambda: filter(keep, self))

    @property
    def frames(self) -> int:
        return sum(int(np.count_nonzero(one.weights)) for one in self)

    def frames_by_reason(self) -> Counter[Reason]:
        counts = Counter[Reason]()
        for episode, weights, reason in self:
            driven = episode.takeover if reason == "correction" else np.ones(len(episode), bool)
            counts[reason] += int(np.count_nonzero(weights[driven]))
            counts["autonomous"] += int(np.count_nonzero(weights[~driven]))
        return +counts

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256()
        for episode, weights, _ in self:
            for array in (*episode.observations.values(), episode.action, weights):
                digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()
