"""The policy's own successes, to set against corrections.

Corrections are all of scenes that failed. Alone, they teach the policy to change what it does in
the other scenes too.
"""

import numpy as np

from robot_flywheel.config.settings import Settings
from robot_flywheel.outcomes.success import among
from robot_flywheel.training_set.data import TrainingData
from robot_flywheel.training_set.sample_weights import chosen_rows, imitates_itself
from robot_flywheel.training_set.samples import Sample

_LATEST = 1000


def own_successes(samples: list[Sample], data: TrainingData, settings: Settings) -> list[Sample]:
    """From production, until the policy's frames weigh as much as those of the corrections."""
    tuning, view = settings.finetune, data.catalogue.view("training")
    corrections = [one for one in samples if one.reason == "correction"]
    driven = sum(np.count_nonzero(one.weights[one.episode.takeover]) for one in corrections)
    lacking = driven - sum(one.weights[~one.episode.takeover].sum() for one in samples)
    if lacking <= 0 or not imitates_itself(tuning):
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
