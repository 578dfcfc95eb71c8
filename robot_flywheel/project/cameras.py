"""Which cameras a candidate must keep, and the episodes that stand in the way."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from robot_flywheel.episodes.episode import Episode
from robot_flywheel.errors import choices
from robot_flywheel.project.mix import is_filmed
from robot_flywheel.store import doors
from robot_flywheel.store.base import Store


class Filming(NamedTuple):
    """LeRobot needs each camera in each episode, and a blank picture would teach a falsehood."""

    episodes: tuple[str, ...]
    filmed: dict[str, set[str]]
    """Each camera that any episode declares, to the episodes whose video is there."""

    @classmethod
    def of(cls, store: Store, episodes: Sequence[Episode]) -> "Filming":
        cameras = sorted({camera for one in episodes for camera in one.videos})
        filmed = {
            key: {one.id for one in episodes if is_filmed(store, one, key)} for key in cameras
        }
        return cls(tuple(one.id for one in episodes), filmed)

    @property
    def cameras(self) -> tuple[str, ...]:
        """Those that have any video."""
        return tuple(camera for camera, episodes in self.filmed.items() if episodes)

    def lacking(self, cameras: Iterable[str]) -> list[str]:
        have = [self.filmed.get(camera, set()) for camera in cameras]
        return [one for one in self.episodes if not all(one in filmed for filmed in have)]

    def gap(self, cameras: Sequence[str], table: pd.DataFrame) -> str:
        """Which episodes lack which of those cameras, as the start of a sentence."""
        lacking = self.lacking(cameras)
        names = Counter(
            one.removeprefix(f"{doors.RECORDINGS}/") for one in table["recording"][lacking]
        )
        more = f" and {len(names) - 3:,} more recordings" * (len(names) > 3)
        return (
            f"{len(lacking):,} of {len(self.episodes):,} real episodes, in "
            f"{', '.join(list(names)[:3])}{more}, have no video from "
            f"{' and '.join(one for one in cameras if self.lacking([one]))}"
        )

    def lost_camera(self, needed: Mapping[str, str], table: pd.DataFrame) -> str | None:
        """If a camera would be lost. `needed` says of each who has it: "which v1 takes"."""
        if not (lost := [camera for camera in needed if self.lacking([camera])]):
            return None
        mends = ["Deliver the video"]
        if len(self.lacking(needed)) < len(self.episodes):
            mends += [
                "withdraw those recordings",
                f"set outside.cameras to [{', '.join(needed)}] to train without them",
            ]
        return (
            f"{self.gap(lost, table)}, {needed[lost[0]]}. {', or '.join(mends)}. "
            "To train without a camera, leave it out of that list: outside.cameras: [] has none."
        )

    def lost_episodes(self, listed: Sequence[str], table: pd.DataFrame, cycle: int) -> str | None:
        """If the cameras that the owner listed leave nothing to train on, or nothing new."""
        for camera in listed:
            if camera not in self.cameras:
                return (
                    f"outside.cameras has {camera!r}, and no episode to train on has its video. "
                    f"{choices(camera, self.cameras)}"
                )
        lacking = set(self.lacking(listed))
        new = {one for one in self.episodes if table["cycle"][one] == cycle} or set(self.episodes)
        if not new <= lacking:
            return None
        return (
            f"{self.gap(listed, table)}, which leaves nothing new to train on. Deliver the video, "
            "or change outside.cameras."
        )
