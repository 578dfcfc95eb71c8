"""Which feature of a dataset says whether an attempt succeeded."""

from collections.abc import Iterable, Sequence

import numpy as np

from robot_flywheel.episodes.episode import Floats
from robot_flywheel.episodes.integrity import Finding
from robot_flywheel.episodes.lerobot.features import Features
from robot_flywheel.episodes.lerobot.index import Declared
from robot_flywheel.episodes.lerobot.info import SUCCESS, Info
from robot_flywheel.episodes.lerobot.rows import scan
from robot_flywheel.store.base import Store

_FLAGS = ("success", "is_success", "next.is_success", "episode_success")
_REWARDS = ("next.reward", "reward")


def outcome_feature(
    store: Store, info: Info, features: Features, declared: Sequence[Declared]
) -> tuple[str, list[Finding]]:
    """The column in which any value over 0 means success, and why others were passed over.

    Only the values of the whole dataset tell a flag from a score, or a sparse reward from a
    dense one: a failed attempt's are all 0 in both.
    """
    if named := features.signals.get("success"):
        return named[0], []
    usable = {
        name
        for name, feature in info.features.items()
        if feature.is_vector and feature.width == 1 and name not in features.ignored
    }
    findings: list[Finding] = []
    for name in () if SUCCESS in usable else (*_FLAGS, *_REWARDS):
        if name in usable:
            series = (one[name][:, 0] for _, one in scan(store, declared, [name]) if one)
            if not (reason := _why_not_outcome(series, is_reward=name in _REWARDS)):
                return name, findings
            message = (
                f"{name} is not read as the outcome, since {reason}. If any value over 0 does "
                f"mean success, say --success {name}."
            )
            findings.append(Finding(None, name, "unread_feature", message, False))
    return "" if SUCCESS in features.ignored else SUCCESS, findings


def succeeded(values: Floats | None) -> bool | None:
    if values is None or np.isnan(highest := np.fmax.reduce(values)):
        return None
    return bool(highest > 0)


def _why_not_outcome(episodes: Iterable[Floats], is_reward: bool) -> str | None:
    rewarded = False
    for values in episodes:
        if not np.isin(values[~np.isnan(values)], (0, 1)).all():
            return "it has values other than 0 and 1"
        ones = np.flatnonzero(values == 1)
        if is_reward and len(ones):
            rewarded = True
            if not ones[0] and len(values) > 1:
                return "it is paid from the first frame"
            if len(ones) > 1 and len(ones) != len(values) - ones[0]:
                return "it is paid several times on the way"
    return "it is never paid" if is_reward and not rewarded else None
