"""An encoder's pictures: rendered, given the site's look, augmented, and checked."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from robot_flywheel.sim.cell import Cell
from robot_flywheel.sim.optics import Mount, Shots
from robot_flywheel.sim.rollout import shards
from robot_flywheel.sim.scenes import Scenes, seed_of, widened
from robot_flywheel.vision.augment import augment, to_lens
from robot_flywheel.vision.drift import LabelDrift, check_batch
from robot_flywheel.vision.settings import VisionSettings
from robot_flywheel.vision.translate import Look, translate

_WIDER = 0.25
"""The encoder meets objects and places a little beyond the policy's, such as a new product."""
_MOST_REJECTED = 0.2


class ImageGenerator(NamedTuple):
    """What is known of the camera that the pictures stand for."""

    cell: Cell
    mount: Mount | None = None
    """None for the cell's own."""
    look: Look | None = None

    def rendered(self, count: int, *seed: object) -> Iterator[Shots]:
        """In batches, through the measured lens."""
        sight, ranges = self.cell.sight, self.cell.ranges
        assert sight
        wider = type(self.cell)({name: widened(span, _WIDER) for name, span in ranges.items()})
        for scenes in shards(wider.draw(Scenes.numbered(count, *seed))):
            yield to_lens(sight.shots(scenes, self.mount), self.distortion)

    def as_at_the_site(self, shots: Shots, rng: np.random.Generator) -> Shots:
        return translate(shots, self.look, rng) if self.look else shots

    @property
    def distortion(self) -> float:
        return self.mount.distortion if self.mount else 0


class Generated(NamedTuple):
    batches: list[Shots]
    rejected: int
    """Batches whose labels no longer matched their pixels."""


def generate(studio: ImageGenerator, count: int, settings: VisionSettings, seed: int) -> Generated:
    """Raises LabelDrift if more than a few batches are rejected: then something is broken."""
    assert studio.cell.sight
    batches, drifts, share = [], [], settings.translated_share
    for number, shots in enumerate(studio.rendered(count, seed)):
        rng = np.random.default_rng(seed_of(seed, number))
        if int((number + 1) * share) > int(number * share):
            shots = studio.as_at_the_site(shots, rng)
        if settings.augmentation:
            mirror = studio.cell.sight.mirror
            shots = augment(shots, rng, mirror, studio.distortion, settings.augmentation)
        try:
            check_batch(shots)
        except LabelDrift as drift:
            drifts.append(drift)
        else:  # depth has served its turn, and is most of a batch's memory
            batches.append(shots._replace(depth=shots.depth[:, :0].copy()))
    if len(drifts) > _MOST_REJECTED * (len(batches) + len(drifts)):
        raise drifts[0]
    return Generated(batches, len(drifts))
