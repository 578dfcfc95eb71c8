"""The policy's own successes, to set against corrections.

Corrections are all of scenes that failed. Alone, they teach the policy to change what it does in
the other scenes too. A lucky success is no example, though: a grip that is too light holds at
times, and copying it would outvote the operators.
"""

import numpy as np
import pandas as pd

from robot_flywheel.config.settings import Settings
from robot_flywheel.outcomes.success import among
from robot_flywheel.training_set.data import TrainingData
from robot_flywheel.training_set.sample_weights import chosen_rows, imitates_itself
from robot_flywheel.training_set.samples import Sample

RELIABLE = 0.9
"""The chance of success, from an episode's start, at which its success was no luck."""
_LATEST = 1600


def own_successes(samples: list[Sample], data: TrainingData, settings: Settings) -> list[Sample]:
    """From production, until the policy's frames weigh as much as those of the corrections."""
    tuning, view = settings.finetune, data.catalogue.view("training")
    corrections = [one for one in samples if one.reason == "correction"]
    driven = sum(np.count_nonzero(one.weights[one.episode.takeover]) for one in corrections)
    lacking = driven - sum(one.weights[~one.episode.takeover].sum() for one in samples)
    if lacking <= 0 or not imitates_itself(tuning):
        return []
    rows = chosen_rows(view.table, tuning.data)
    rows = rows[rows["purpose"].eq("production") & among(rows.index, data.outcomes)][-_LATEST:]
    frames = rows["frames"][_reliable(rows, data, settings)]
    # Evenly spaced, so that every task and robot has its part.
    share = min(lacking / tuning.autonomous_weight / max(frames.sum(), 1), 1)
    chosen = np.diff(np.floor(share * np.arange(len(frames) + 1))) > 0
    return [
        Sample(one, np.full(len(one), tuning.autonomous_weight), "successful")
        for one in view.episodes(frames.index[chosen])
    ]


def _reliable(rows: pd.DataFrame, data: TrainingData, settings: Settings) -> pd.Index:
    """The successes with no label. Where the value model cannot tell, the base rate decides."""
    success = pd.Series([data.outcomes[one] for one in rows.index], rows.index, bool)
    if (names := rows.index[success & ~among(rows.index, data.labels)]).empty:
        return names
    usual = success.groupby([rows["release"], rows["task"]], dropna=False).transform("mean")
    chance = data.value_model(rows.index, settings).at_start(data.catalogue.stream(names))
    return names[np.where(np.isnan(chance), usual[names], chance) >= RELIABLE]
