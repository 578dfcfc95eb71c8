"""Detecting recordings whose episodes span many attempts, and splitting them by a feature.

LeRobot's sentry mode, and its DAgger mode with `record_autonomous`, save an episode whenever a
video file should be full. The dataset does not record the mode, so it is inferred.
"""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from robot_flywheel.episodes.episode import Floats
from robot_flywheel.episodes.lerobot.features import Features
from robot_flywheel.episodes.lerobot.index import Declared
from robot_flywheel.episodes.lerobot.info import DONE, SUCCESS, TAKEOVER, Info
from robot_flywheel.episodes.lerobot.rows import scan
from robot_flywheel.errors import InputError
from robot_flywheel.store.base import Store

_BITS_PER_PIXEL, _SECONDS_WITHOUT_VIDEO = 0.1, 300.0
"""LeRobot's own figures, from which it works out when to cut."""


class Attempt(NamedTuple):
    number: int
    start: int
    stop: int
    whole: bool
    """False if it began before the dataset's episode did, or goes on in the next."""


def why_continuous(
    store: Store, root: str, info: Info, features: Features, declared: Sequence[Declared]
) -> str | None:
    """What shows that its episodes were cut by file size, if anything does."""
    marks_ends = DONE in info.features or any(one.success is not None for one in declared)
    if marks_ends or info.codebase_version != "v3.0":
        return None
    has_dagger_flag = TAKEOVER[0] in info.features
    lengths = np.array([one.length or 0 for one in declared])
    limit, longest = _seconds_per_file(info), lengths.max() / info.fps
    # A slow control loop makes an episode shorter. A correction puts its end off.
    if 0.8 * limit <= longest <= (np.inf if has_dagger_flag else 1.05) * limit:
        return f"they last up to {longest:,.0f} s, and LeRobot would cut at {limit:,.0f} s"

    name = _rollout_name(store.locate(root))
    if "sentry" in name:
        return "it is named as a sentry rollout"
    if name and has_dagger_flag and SUCCESS not in info.features:
        flags = (one.get(TAKEOVER[0]) for _, one in scan(store, declared, TAKEOVER[:1]))
        if any(one is not None and not one.all() for one in flags):
            return "it is a DAgger rollout that holds the policy's frames too"

    if len(lengths) > 1 and (has_dagger_flag or np.median(lengths[:-1]) >= 0.9 * lengths.max()):
        state = features.parts.get("observation.state", next(iter(features.parts.values())))[0]
        if _runs_on([_Ends.of(one[state]) for _, one in scan(store, declared, [state]) if one]):
            return "each begins in mid-motion, where the one before stopped"
    return None


def split_attempts(
    store: Store, features: Features, declared: Sequence[Declared], where: str
) -> dict[int, list[Attempt]]:
    """Each episode's attempts, numbered from 0, if the mapping names what starts one."""
    role = next((role for role in ("episode", "marker") if role in features.signals), None)
    if role is None or (name := features.signals[role][0]) == "episode_index":
        return {}
    series = {e.index: one[name][:, 0] for e, one in scan(store, declared, [name]) if one}
    starts, before = {}, np.nan
    for index, values in sorted(series.items()):
        earlier, before = np.append(before, values[:-1]), values[-1]
        begins = values != earlier if role == "episode" else (values > 0) & ~(earlier > 0)
        starts[index] = np.flatnonzero(begins & ~np.isnan(values)).tolist()
    if not any(starts.values()):
        raise InputError(f"{where}: no attempt ever starts. Check --episode or --marker.")
    attempts, count = {}, 0
    for index, own in starts.items():
        edges, ends_here = sorted({0, *own, len(series[index])}), 0 in starts.get(index + 1, [0])
        attempts[index] = [
            Attempt(number, start, stop, start in own and (stop != edges[-1] or ends_here))
            for number, (start, stop) in enumerate(pairwise(edges), count)
        ]
        count += len(attempts[index])
    return attempts


def _seconds_per_file(info: Info) -> float:
    shapes = [sorted(one.shape) for one in info.features.values() if one.dtype == "video"]
    pixels = min((shape[1] * shape[2] for shape in shapes if len(shape) == 3), default=0)
    if not pixels:
        return _SECONDS_WITHOUT_VIDEO
    return (info.video_files_size_in_mb or 200) * 2**20 * 8 / (pixels * _BITS_PER_PIXEL * info.fps)


def _rollout_name(location: str) -> str:
    """`lerobot-rollout` insists on its prefix. The Hub's cache has the name two folders up."""
    found = re.search(r"(?:/|--)(rollout_[^/]*)(?:/snapshots/[^/]+)?/?$", location)
    return found[1].casefold() if found else ""


class _Ends(NamedTuple):
    first: Floats
    last: Floats
    step: float
    """The largest change of state from one frame to the next."""
    reach: float
    """The size of the box that its states fill."""

    @classmethod
    def of(cls, states: Floats) -> "_Ends":
        step = np.linalg.norm(np.diff(states, axis=0), axis=1).max(initial=0)
        reach = np.linalg.norm(np.ptp(states, axis=0))
        return cls(states[0].copy(), states[-1].copy(), float(step), float(reach))


def _runs_on(episodes: Sequence[_Ends]) -> bool:
    """Attempts that end at home also join up, but they all begin in the same place."""
    joined = []
    for one, following in pairwise(episodes):
        jump = float(np.linalg.norm(following.first - one.last))
        moved = np.linalg.norm(following.first - one.first)
        joined.append((jump <= 1.5 * one.step, moved > max(2 * jump, 0.2 * one.reach)))
    if not joined:
        return False
    continued, scattered = np.array(joined).mean(axis=0)
    return bool(continued >= 0.8 and scattered >= 0.5)
