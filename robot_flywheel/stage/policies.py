"""Running releases of either kind, where an external one may lack its adapter or its pictures."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robot_flywheel.episodes.episode import Episode, Mask
from robot_flywheel.episodes.policy import Decision, Policy
from robot_flywheel.episodes.video import is_filmed, read_frames
from robot_flywheel.evaluation.holdout import replay
from robot_flywheel.robot.adapter import AdapterPolicy, CannotRun
from robot_flywheel.robot.image_encoder import CameraPolicy
from robot_flywheel.robot.reencode import reencode
from robot_flywheel.robot.release import Release
from robot_flywheel.robot.runtime import OnnxPolicy
from robot_flywheel.simulators.cluster import SCHEDULER, has_cluster
from robot_flywheel.stage.context import Context
from robot_flywheel.store.base import Store

_AT_ONCE, _FILMED_AT_ONCE = 64, 8
"""Episodes in one batch for an adapter."""


def for_simulation(release: Release, drawn: Collection[str] = ()) -> Release:
    """The same release, or `CannotRun`. `drawn` are the cameras that the simulator has."""
    version = release.manifest.version
    if release.manifest.kind == "outside":
        if release.adapter and has_cluster():
            raise CannotRun(
                f"{version} runs through its adapter, which Dask's workers lack. Unset {SCHEDULER}."
            )
        with _adapted(release, real=True) as policy:
            if cameras := " and ".join(one for one in policy.cameras if one not in drawn):
                raise CannotRun(f"{version} takes {cameras}, which the simulator does not draw.")
    return release


@contextmanager
def flagged(release: Release, real: bool) -> Iterator[Policy]:
    """The policy without its encoder, told that it is at the site or that it is not."""
    if release.manifest.kind == "outside":
        with _adapted(release, real) as policy:
            yield policy
    else:
        yield OnnxPolicy(release.weights, real)


class Replayer:
    """What some releases would have done in recorded episodes."""

    def __init__(self, store: Store, policies: Mapping[str, Policy]) -> None:
        self._store, self._policies = store, policies
        adapted = [one for one in policies.values() if isinstance(one, AdapterPolicy)]
        self._cameras = sorted({camera for one in adapted for camera in one.cameras})

    def can_replay(self, episode: Episode) -> bool:
        return all(is_filmed(self._store, episode, camera) for camera in self._cameras)

    def usable(self, episodes: Sequence[Episode]) -> tuple[list[Episode], str]:
        """Those that every policy can be given, with a sentence on any others; or `CannotRun`."""
        kept = [one for one in episodes if self.can_replay(one)]
        note = self.lacking(len(episodes) - len(kept), len(episodes))
        if not kept:
            raise CannotRun(note)
        return kept, note

    def lacking(self, count: int, of: int) -> str:
        return bool(count) * (
            f"The policy takes {' and '.join(self._cameras)}, so {count:,} of {of:,} episodes "
            "could not be replayed: they have no such video."
        )

    def replay(self, name: str, episodes: Sequence[Episode]) -> list[Decision]:
        """A release with an encoder looks at the video itself, where there is any.

        A frozen encoder has no need to: the recorded features are its own.
        """
        policy = self._policies[name]
        if isinstance(policy, CameraPolicy) and not policy.image_encoder.is_frozen:
            encoded = reencode(policy.image_encoder, self._store, episodes)
            decisions = replay(policy, [one.episode for one in encoded])
            return [
                one if sure is None else Decision(one.action, np.minimum(one.confidence, sure))
                for one, (_, sure) in zip(decisions, encoded, strict=True)
            ]
        if not isinstance(policy, AdapterPolicy):
            return replay(policy, episodes)
        size, decisions = _FILMED_AT_ONCE if policy.cameras else _AT_ONCE, []
        for start in range(0, len(episodes), size):
            batch = episodes[start : start + size]
            with closing(_Filmed(policy, self._store, batch)) as filmed:
                decisions += replay(filmed, batch)
        return decisions


@contextmanager
def replaying(context: Context, **releases: str | Release | None) -> Iterator[Replayer]:
    """Each release, or version, is replayed under its keyword. Raises `CannotRun`."""
    with ExitStack() as adapters:
        policies: dict[str, Policy] = {}
        for name, given in releases.items():
            release = context.data.release(given) if isinstance(given, str) else given
            if release and release.manifest.kind == "outside":
                policies[name] = adapters.enter_context(_adapted(release, real=True))
            elif release:
                policies[name] = release.policy()
        yield Replayer(context.project.store, policies)


def by_incumbent(context: Context, episodes: Sequence[Episode]) -> dict[Episode, Decision]:
    """For checks that can do without it: the episodes in which it can be replayed, if any."""
    try:
        with replaying(context, incumbent=context.cycle.incumbent) as replayer:
            kept, _ = replayer.usable(episodes)
            return dict(zip(kept, replayer.replay("incumbent", kept), strict=True))
    except CannotRun:
        return {}


def _adapted(release: Release, real: bool) -> AdapterPolicy:
    policy, manifest = release.adapted(real), release.manifest
    if lacking := [key for key in policy.inputs if key not in manifest.channels.observations]:
        policy.close()
        raise CannotRun(
            f"{manifest.version} takes {' and '.join(lacking)}, which the project does not record."
        )
    return policy


class _Filmed:
    """Adds each step's pictures. An episode that has ended keeps its last, as `replay` does."""

    def __init__(self, policy: AdapterPolicy, store: Store, episodes: Sequence[Episode]) -> None:
        self._policy = policy
        self._reels = {
            (camera, row): read_frames(store, episode.videos[camera], len(episode))
            for camera in policy.cameras
            for row, episode in enumerate(episodes)
        }
        self._shown: dict[tuple[str, int], NDArray[np.uint8]] = {}

    def reset(self, mask: Mask) -> None:
        self._policy.reset(mask)

    def act(self, observations: Mapping[str, NDArray[Any]]) -> Decision:
        for place, reel in self._reels.items():
            if (picture := next(reel, None)) is not None:
                self._shown[place] = picture
        given = dict(observations)
        for camera in self._policy.cameras:
            pictures = [one for (name, _), one in self._shown.items() if name == camera]
            if len({one.shape for one in pictures}) > 1:
                raise CannotRun(f"The policy takes {camera}, whose videos differ in size.")
            given[camera] = np.stack(pictures)
        return self._policy.act(given)

    def close(self) -> None:
        self._reels.clear()
