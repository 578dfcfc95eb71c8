"""The policy's own successes, to set against corrections.

Corrections are all of scenes that failed. Alone, they teach the policy to change what it does in
the other scenes too. A lucky success is no example, though: a grip that is too light holds at
times, and copying it would outvote the operators.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from robot_flywheel.config.settings import Settings
from robot_flywheel.episodes.episode import Episode
from robot_flywheel.episodes.tasks import task_key
from robot_flywheel.outcomes.success import among
from robot_flywheel.training_set.data import TrainingData
from robot_flywheel.training_set.sample_weights import chosen_rows, imitates_itself
from robot_flywheel.training_set.samples import Sample
from robot_flywheel.value.model import ValueModel, start_of
from robot_flywheel.value.skill import FEWEST_EPISODES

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
    starts: dict[str, Episode] = {}

    def known() -> Iterator[tuple[Episode, bool]]:
        """In one pass, since an encoder may have to watch each episode's video."""
        for name, one in zip(rows.index, data.catalogue.stream(rows.index), strict=True):
            starts[name] = start_of(one)
            yield one, data.outcomes[name]

    value = ValueModel(known(), settings.seed, settings.channels.observations.keys())
    chance = value.at_start(starts[name] for name in names)
    return names[np.where(np.isnan(chance), _base_rates(rows, success)[names], chance) >= RELIABLE]


def _base_rates(rows: pd.DataFrame, success: pd.Series) -> pd.Series:
    """Of each one's release and task, or 0 with too few. Rare tasks and free text count as one."""
    tasks = rows["task"].fillna("").map(task_key)
    tasks = tasks.where(tasks.map(tasks.value_counts()) >= FEWEST_EPISODES)
    groups = success.groupby([rows["release"], tasks], dropna=False)
    return groups.transform("mean").where(groups.transform("size") >= FEWEST_EPISODES, 0)
