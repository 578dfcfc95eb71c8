"""The channel that a frozen, pretrained encoder fills: a flag, and then its features."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from robot_flywheel.episodes.channels import Camera, Channel, Channels
from robot_flywheel.episodes.episode import SIGHT, Episode
from robot_flywheel.robot.image_encoder import ImageEncoder
from robot_flywheel.robot.reencode import reencode
from robot_flywheel.store.base import Store


class FrozenEncoder(NamedTuple):
    encoder: bytes
    camera: Camera
    channel: Channel

    def added_to(self, channels: Channels) -> Channels:
        observations = channels.observations | {SIGHT: self.channel}
        return channels.but(observations=observations, camera=self.camera)


class Viewer:
    """Fills the channel from episodes' video, and counts those that have none."""

    def __init__(self, encoder: bytes, channels: Channels, store: Store) -> None:
        self._image_encoder, self._store = ImageEncoder(encoder, channels), store
        self._width = len(channels.observations[SIGHT].names)
        self._filmed: dict[str, bool] = {}

    def see(self, episode: Episode) -> Episode:
        """What a robot saw is kept. With no readable video it is all zeros: a grey picture."""
        if not episode.is_sighted:
            blank = {SIGHT: np.zeros((len(episode), self._width), np.float32)}
            episode = replace(episode, observations=episode.observations | blank)
            episode = reencode(self._image_encoder, self._store, [episode])[0].episode
        self._filmed[episode.id] = episode.is_sighted
        return episode

    @property
    def unfilmed(self) -> int:
        return len(self._filmed) - sum(self._filmed.values())

    def note(self) -> str:
        """A sentence after a space, if any episode had no video."""
        return bool(self.unfilmed) * (
            f" {self.unfilmed:,} of {len(self._filmed):,} episodes have no readable video from "
            f"{self._image_encoder.camera.key}, so they are marked as not filmed."
        )
