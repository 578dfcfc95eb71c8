"""The channel that a frozen, pretrained encoder fills: for each camera a flag, then features."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from robot_flywheel.episodes.channels import Camera, Channel, Channels
from robot_flywheel.episodes.episode import SIGHT, Episode
from robot_flywheel.episodes.sight import filmed_blocks, short_name
from robot_flywheel.robot.image_encoder import ImageEncoder
from robot_flywheel.robot.reencode import reencode
from robot_flywheel.store.base import Store
from robot_flywheel.store.objects import digest_of


class FrozenEncoder(NamedTuple):
    encoder: bytes
    cameras: tuple[Camera, ...]
    channel: Channel

    @classmethod
    def of(cls, graph: bytes, sizes: Mapping[str, tuple[int, int]], names: Sequence[str]) -> Self:
        """`sizes` has each camera's height and width, and `names` are the graph's features."""
        digest = digest_of(graph)
        cameras = tuple(
            Camera(key=key, height=height, width=width, feeds=SIGHT, frozen=digest)
            for key, (height, width) in sizes.items()
        )
        prefixes = [f"{short_name(key)}_" for key in sizes] if len(sizes) > 1 else [""]
        elements = tuple(prefix + name for prefix in prefixes for name in names)
        return cls(graph, cameras, Channel(names=elements, units=None))

    def added_to(self, channels: Channels) -> Channels:
        observations = channels.observations | {SIGHT: self.channel}
        return channels.but(observations=observations, camera=self.cameras)


class Viewer:
    """Fills the channel from episodes' video, and counts those that lack a camera."""

    def __init__(self, encoder: bytes, channels: Channels, store: Store) -> None:
        self._image_encoder, self._store = ImageEncoder(encoder, channels), store
        self.cameras, self._width = channels.sighted, len(channels.observations[SIGHT].names)
        self._lacking: dict[str, set[str]] = {}

    def see(self, episode: Episode) -> Episode:
        """What a robot saw is kept. With no readable video a block is zeros: a grey picture."""
        if not (seen := filmed_blocks(episode, self.cameras)):
            blank = {SIGHT: np.zeros((len(episode), self._width), np.float32)}
            episode = replace(episode, observations=episode.observations | blank)
        episode = reencode(self._image_encoder, self._store, [episode], keep=seen)[0].episode
        self._lacking[episode.id] = {*self.cameras}.difference(filmed_blocks(episode, self.cameras))
        return episode

    @property
    def unfilmed(self) -> int:
        """How many episodes lack some camera."""
        return sum(map(bool, self._lacking.values()))

    def note(self) -> str:
        """A sentence after a space, for each camera that any episode lacks."""
        counts = {key: sum(key in one for one in self._lacking.values()) for key in self.cameras}
        return "".join(
            f" {count:,} of {len(self._lacking):,} episodes have no readable video from {key}, "
            "so they are marked as not filmed by it."
            for key, count in counts.items()
            if count
        )
