"""Choosing the items by which labels are checked."""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from robot_flywheel.labels.label import Label
from robot_flywheel.labels.ledger import Consensus
from robot_flywheel.labels.quality.review import Review
from robot_flywheel.labels.settings import QualitySettings

_OUTLYING = 5.0
"""Robust standard deviations."""
_FEWEST_TO_COMPARE = 20


def gold_answers(labels: Sequence[Label], settings: QualitySettings) -> dict[str, Label]:
    return {
        label.episode: label
        for label in labels
        if label.judgement[1] in settings.expert_keys and label.outcome != "unknown"
    }


def gold_wanted(batch_size: int, review: Review, settings: QualitySettings) -> int:
    """How many gold items a batch needs. More until every annotator has passed enough checks."""
    trusted = bool(review.annotators) and all(one.status == "sound" for one in review.annotators)
    return math.ceil(batch_size * (settings.gold_share if trusted else settings.watch_gold_share))


def fresh_gold(labels: Sequence[Label], settings: QualitySettings) -> int:
    """How many gold items have not yet been shown as gold."""
    shown = Counter(one.episode for one in labels if one.judgement[1] not in settings.expert_keys)
    return sum(shown[episode] <= 1 for episode in gold_answers(labels, settings))


def least_seen(
    episodes: Collection[str], labels: Sequence[Label], count: int, seed: int
) -> list[str]:
    """Prefer rarely shown items: one that an annotator has seen before only tests their memory."""
    seen = Counter(label.episode for label in labels)
    shuffled = np.random.default_rng(seed).permutation(sorted(episodes)).tolist()
    return sorted(shuffled, key=seen.__getitem__)[:count]


def contradicted_by_line(
    consensus: Mapping[str, Consensus], succeeded: Mapping[str, bool]
) -> list[str]:
    return [
        episode
        for episode, label in consensus.items()
        if episode in succeeded
        and label.outcome in ("success", "failure")
        and (label.outcome == "success") != succeeded[episode]
    ]


def contradicted_by_model(errors: Mapping[str, float]) -> list[str]:
    """Of episodes labelled good, those that the policy would do very differently, worst first.

    `errors` is each one's action error under a policy that was trained after it was labelled.
    """
    if len(errors) < _FEWEST_TO_COMPARE:
        return []
    values = np.array(list(errors.values()))
    middle = np.median(values)
    limit = middle + _OUTLYING * 1.4826 * np.median(np.abs(values - middle))
    return sorted((e for e in errors if errors[e] > limit), key=lambda episode: -errors[episode])
