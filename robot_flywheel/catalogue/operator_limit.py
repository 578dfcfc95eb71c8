"""Whether the operators are what limits the policy, by the latest corrections and trials."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.episodes.episode import Floats
from robot_flywheel.outcomes.rescue import Rescue, rescue
from robot_flywheel.state.record import Cycle

SCENES = 30
"""Cycles are added, the latest first, until they have this many corrected scenes."""


def operator_limit(data: ProjectData, cycles: Sequence[Cycle]) -> Rescue | None:
    """The figures, if they show that corrections succeed no more often than the policy alone.

    Corrections that mostly fail can still teach much, and the next policy is easier to take over
    from. So the count starts afresh after a gain that was large enough for trials to show.
    """
    corrections: list[list[bool]] = []
    trials: list[Floats] = []
    for cycle in reversed(cycles):
        tried = (cycle.stages.get("trials"), cycle.stages.get("review"))
        if len(corrections) >= SCENES or any(one and one.code == "better" for one in tried):
            break
        corrections += _corrections(data, cycle)
        trials += [_trials(data, cycle)] if cycle.incumbent else []
    found = rescue(corrections, trials)
    return found if found and found.is_limit else None


def _corrections(data: ProjectData, cycle: Cycle) -> list[list[bool]]:
    """Whether each attempt went well, for each scene that the policy had failed.

    One whose scene has no name may be of an easier scene, and one with no outcome is taken to have
    gone well. Both err towards asking for more.
    """
    table = data.catalogue.table
    rows = table.iloc[cycle.before.episodes : cycle.after.episodes if cycle.after else None]
    if (rows := rows[rows["purpose"].eq("correction")]).empty:
        return []
    failures = table["purpose"].eq("production") & ~data.outcomes["success"].fillna(True)
    failed = {_key(scene) for scene in table["scene"][failures].dropna()}
    attempts = defaultdict(list)
    for episode, scene, flag in rows[["scene", "reported_success"]].itertuples():
        if pd.isna(scene) or _key(scene) in failed:
            went_well = _went_well(data, episode, pd.isna(flag) or bool(flag))
            attempts[episode if pd.isna(scene) else _key(scene)].append(went_well)
    return list(attempts.values())


def _went_well(data: ProjectData, episode: str, logged: bool) -> bool:
    """A correction that is held out of training may still have got the job done."""
    label = data.review.consensus.get(episode)
    said = label.outcome != "failure" if label and label.outcome != "unknown" else logged
    return data.end_of_line.success.get(episode, said)


def _key(scene: str) -> str:
    return scene.strip().casefold()


def _trials(data: ProjectData, cycle: Cycle) -> Floats:
    counts = (*data.tallies_of(cycle, "trials"), *data.tallies_of(cycle, "review"))
    pairs = (pair for count in counts for pair in count.pairs if pair.fresh)
    return np.array([[run.success for run in pair.runs] for pair in pairs], float).reshape(-1, 2)
