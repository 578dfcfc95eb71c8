"""Learning from exploration: the policy's successes, with the best offset for each start."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
import pandas as pd

from robot_flywheel.config.settings import Settings
from robot_flywheel.episodes.episode import Episode, Floats, Mask, Split
from robot_flywheel.episodes.tasks import task_key
from robot_flywheel.outcomes.success import among
from robot_flywheel.robot.perturbation import ramp
from robot_flywheel.training_set.data import TrainingData
from robot_flywheel.training_set.sample_weights import chosen_rows, imitates_itself
from robot_flywheel.training_set.samples import Sample
from robot_flywheel.value.history import observed
from robot_flywheel.value.model import ValueModel
from robot_flywheel.value.response_surface import MOST_EPISODES, ResponseSurface

FEWEST_EXPLORED = 30
_HASTE = 0.3
"""The return that a success loses by taking twice the usual time."""


def with_improved(
    samples: list[Sample], data: TrainingData, split: Split, settings: Settings
) -> list[Sample]:
    """An earlier release's corrections then weigh as much as the explored one would fail there.

    Where it succeeds by now, its own episodes show how, and a person's would only pull it back.
    """
    if not (better := improved_samples(data, split, settings)):
        return samples
    release, replaced = better[0].episode.origin.release, {one.episode.id for one in better}
    kept = [one for one in samples if one.episode.id not in replaced]
    older = [
        one.episode
        for one in kept
        if one.reason != "demonstration" and _precedes(one.episode.origin.release, release)
    ]
    failure = dict(zip(older, _chance_of_failure(older, release, data, settings), strict=True))
    return [
        one._replace(weights=one.weights * failure.get(one.episode, 1)) for one in kept
    ] + better


def _precedes(release: str | None, explored: str | None) -> bool:
    """A name that is not the flywheel's is that of a policy which ran before it came."""
    one, other = (re.fullmatch(r"v(\d+)", name or "") for name in (release, explored))
    if one and other:
        return int(one[1]) < int(other[1])
    return not one and release not in (explored, None)


def _chance_of_failure(
    episodes: Sequence[Episode], release: str | None, data: TrainingData, settings: Settings
) -> Floats:
    """(N,) for that release, from the same starts. 1 where the value model cannot tell."""
    if not episodes:
        return np.ones(0)
    view = data.catalogue.view("training")
    rows = view.table[among(view.table.index, data.outcomes)]
    names = rows.index[rows["purpose"].eq("production") & rows["release"].isin([release])]
    known = zip(view.stream(names), map(data.outcomes.get, names), strict=True)
    value = ValueModel(known, settings.seed, settings.channels.observations.keys())
    return 1 - np.nan_to_num(value.at_start(episodes))


def improved_samples(data: TrainingData, split: Split, settings: Settings) -> list[Sample]:
    """Nothing without exploration."""
    tuning, view = settings.finetune, data.catalogue.view("training", split)
    if not (data.outcomes and imitates_itself(tuning)):
        return []
    names = _explored(chosen_rows(view.table, tuning.data), data.outcomes)
    if not names:
        return []
    splits = view.table["split"][names].to_numpy()
    success = np.array([data.outcomes[one] for one in names], bool)
    ran = [one.observing(settings.channels.observations) for one in view.episodes(names)]
    found = improved(ran, success, splits == "training", settings.channels.fps)
    better = {one.id: one for one in found}
    return [
        Sample(better[name], np.full(len(better[name]), tuning.autonomous_weight), "improved")
        for name in compress(names, success & (splits == split))
    ]


def _explored(rows: pd.DataFrame, outcomes: Mapping[str, bool]) -> list[str]:
    """The latest of the last release that explored enough, and as many that ran unperturbed.

    An offset means something only for the policy that it was added to. The training split alone
    names the release, so that validation is of the same one.
    """
    table = rows[among(rows.index, outcomes)]
    explored = table[table["purpose"].eq("exploration") & table["split"].eq("training")]
    counts = explored["release"].value_counts()
    if (enough := explored["release"][explored["release"].map(counts) >= FEWEST_EXPLORED]).empty:
        return []
    own = table[table["release"].eq(enough.iloc[-1]).fillna(False)]
    perturbed = own.index[own["purpose"].eq("exploration")][-MOST_EPISODES // 2 :]
    plain = own.index[own["purpose"].eq("production")][-MOST_EPISODES // 2 :]
    return list(own.index[own.index.isin(perturbed.append(plain))])


def improved(episodes: Sequence[Episode], success: Mask, chosen: Mask, fps: float) -> list[Episode]:
    """The successes, as if each had been given the best offset for its start.

    Those that are `chosen` say which offset that is, task by task.
    """
    tasks = np.array([task_key(one.origin.task) for one in episodes])
    better: list[Episode] = []
    for task in dict.fromkeys(tasks):
        own = np.flatnonzero(tasks == task).tolist()
        better += _of_one_task([episodes[at] for at in own], success[own], chosen[own], fps)
    return better


def _of_one_task(
    episodes: Sequence[Episode], success: Mask, chosen: Mask, fps: float
) -> list[Episode]:
    none = (0.0,) * episodes[0].action.shape[1]
    offsets = np.array([one.origin.perturbation or none for one in episodes])
    if not success.any():
        return []
    best = np.zeros_like(offsets[success])
    if np.count_nonzero(offsets[chosen].any(axis=1)) >= FEWEST_EXPLORED // 2:
        starts = np.nan_to_num([observed(one)[0] for one in episodes], posinf=0, neginf=0)
        returns = _returns(np.array([len(one) for one in episodes]), success)
        surface = ResponseSurface(starts[chosen].astype(float), offsets[chosen], returns[chosen])
        best = surface.best_offsets(starts[success].astype(float))
    # A person's actions are not limited, so they say nothing of what the policy may send.
    actions = np.concatenate([one.action[~one.takeover] for one in episodes])
    bounds = np.nanmin(actions, axis=0), np.nanmax(actions, axis=0)
    return [
        _shifted(episodes[at], wanted, offsets[at], bounds, fps)
        for at, wanted in zip(np.flatnonzero(success).tolist(), best, strict=True)
    ]


def _returns(frames: Floats, success: Mask) -> Floats:
    """Speed counts a little. A slow success was often nearly a failure."""
    lateness = frames / np.median(frames[success]) - 1
    return np.where(success, np.clip(1 - _HASTE * lateness, 0.4, 1.1), 0.0)


def _shifted(
    episode: Episode, wanted: Floats, given: Floats, bounds: tuple[Floats, Floats], fps: float
) -> Episode:
    """No action goes past those that were sent. One at that bound was limited, so it stays."""
    action, (low, high) = episode.action, bounds
    moved = action + wanted - given * ramp(np.arange(len(episode)), fps)[:, None]
    moved = np.where((action <= low) | (action >= high), action, moved.clip(low, high))
    return replace(episode, action=moved.astype(np.float32), known_as=episode.id)
