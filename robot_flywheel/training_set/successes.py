"""The policy's own successes, to set against corrections.

Corrections are all of scenes that failed. Alone, they teach the policy to change what it does in
the other scenes too. That is right, though, if people differ from it in the same way everywhere.
"""

from collections.abc import Sequence

import numpy as np

from robot_flywheel.config.settings import Settings
from robot_flywheel.evaluation.holdout import Holdout, replay, spread_of
from robot_flywheel.outcomes.success import among
from robot_flywheel.robot.release import Release
from robot_flywheel.robot.runtime import OnnxPolicy
from robot_flywheel.training_set.data import TrainingData
from robot_flywheel.training_set.sample_weights import chosen_rows, imitates_itself
from robot_flywheel.training_set.samples import Sample

_LATEST, _REPLAYED = 1000, 64
_BIASED = 0.5
"""A mean difference from people's actions, in standard deviations of an element."""


def own_successes(
    samples: list[Sample], data: TrainingData, settings: Settings, start: Release | None
) -> list[Sample]:
    """From production, until the policy's frames weigh as much as those of the corrections."""
    tuning, view = settings.finetune, data.catalogue.view("training")
    corrections = [one for one in samples if one.reason == "correction"]
    driven = sum(np.count_nonzero(one.weights[one.episode.takeover]) for one in corrections)
    lacking = driven - sum(one.weights[~one.episode.takeover].sum() for one in samples)
    if lacking <= 0 or not imitates_itself(tuning) or _is_biased(start, corrections):
        return []
    rows = chosen_rows(view.table, tuning.data)
    good = {name for name, success in data.outcomes.items() if success} - data.labels.keys()
    frames = rows["frames"][rows["purpose"].eq("production") & among(rows.index, good)][-_LATEST:]
    # Evenly spaced, so that every task and robot has its part.
    share = min(lacking / tuning.autonomous_weight / max(frames.sum(), 1), 1)
    chosen = np.diff(np.floor(share * np.arange(len(frames) + 1))) > 0
    return [
        Sample(one, np.full(len(one), tuning.autonomous_weight), "successful")
        for one in view.episodes(frames.index[chosen])
    ]


def _is_biased(start: Release | None, corrections: Sequence[Sample]) -> bool:
    """As a grip that is always too light: its successes were narrow, and would outvote people."""
    driven = {one.episode: one.episode.takeover & (one.weights > 0) for one in corrections}
    episodes = [one for one, frames in driven.items() if frames.any()][-_REPLAYED:]
    if not (episodes and start and start.manifest.kind == "onnx"):
        return False
    scale = spread_of(np.concatenate([one.action for one in episodes]))
    guesses = [one.action for one in replay(OnnxPolicy(start.weights, real=True), episodes)]
    errors = Holdout(episodes, [driven[one] for one in episodes], scale).of_guesses(guesses)
    return bool(np.abs(errors.signed.mean(axis=0)).max() > _BIASED)
