"""The chain of augmentations, in the order in which light meets their causes.

kornia's chain for `augment_marked` takes 1.0 to 1.5 ms a 96-pixel picture, where this takes 0.35,
and needs torch. It moves keypoints and masks, but not a camera, a pose or depth, as `augment` does.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.random import Generator

from robot_flywheel.episodes.episode import Floats, Mask, Pictures
from robot_flywheel.sim.optics import Shots, Views
from robot_flywheel.vision.geometry import (
    flip,
    flipped,
    mirrored_order,
    occlude,
    seen_through,
    shift_viewpoint,
    vary_lens,
)
from robot_flywheel.vision.photometry import add_noise, defocus, retone, smear
from robot_flywheel.vision.pixels import chunks, each, grid, sample

_SHIFT_SHARE, _TURN_RAD, _ZOOM = 0.08, 0.1, 0.1


def augment(
    shots: Shots,
    rng: Generator,
    mirror: Sequence[int],
    distortion: float = 0.0,
    strength: float = 1.0,
) -> Shots:
    """Each augmentation on its own random share of the shots, which are left as they are.

    In a flip, keypoint k becomes `mirror[k]`. Lenses are drawn around `distortion`. `strength`
    scales every range.
    """
    shots, count = _copy(shots), len(shots.mask)

    def chance(share: float) -> Mask:
        return rng.random(count) < share

    def blur(some: Shots) -> Shots:
        return some._replace(pictures=smear(some.pictures, some.speed, rng, strength))

    _change(shots, chance(0.5), lambda some: flip(some, mirror))
    _change(shots, chance(0.25), lambda some: occlude(some, rng, strength))
    _change(shots, chance(0.5), lambda some: shift_viewpoint(some, rng, strength))
    _change(shots, chance(0.25), lambda some: vary_lens(some, rng, distortion, strength))
    _change(shots, chance(0.3) & (shots.speed > 0), blur)
    _develop(shots.pictures, rng, strength)
    return shots


def to_lens(shots: Shots, distortion: float) -> Shots:
    """The same shots through a lens with exactly this distortion."""

    def refit(some: Shots) -> Shots:
        lens = np.full(len(some.mask), distortion)
        return seen_through(some, some.views._replace(distortion=lens))

    shots = _copy(shots)
    _change(shots, shots.views.distortion != distortion, refit)
    return shots


def augment_marked(
    pictures: Pictures, keypoints: Floats, rng: Generator, mirror: Sequence[int]
) -> tuple[Pictures, Floats]:
    """For real frames, whose only labels are (N, K, 2) keypoints, NaN where not marked."""
    count, height, width = pictures.shape[:3]
    pictures, keypoints = pictures.copy(), keypoints.astype(float)
    rows, order = rng.random(count) < 0.5, mirrored_order(mirror, keypoints.shape[1])
    pictures[rows] = pictures[rows, :, ::-1]
    keypoints[rows] = flipped(keypoints[rows][:, order], width - 1)

    # With a pixel as the complex number x + iy, a turn and a zoom are one product.
    off, middle = rng.uniform(-1, 1, (4, count)), complex(width - 1, height - 1) / 2
    factor = np.exp(_ZOOM * off[0] + 1j * _TURN_RAD * off[1])
    shift = middle * (1 - factor) + _SHIFT_SHARE * (width * off[2] + 1j * height * off[3])
    moved = (keypoints @ (1, 1j)) * factor[:, None] + shift[:, None]
    x, y = grid(height, width)
    for part in chunks(count):
        back, origin = 1 / factor[part], -shift[part] / factor[part]
        pictures[part] = sample(
            pictures[part],
            each(back.real) * x + (each(origin.real) - each(back.imag) * y),
            each(back.imag) * x + (each(origin.imag) + each(back.real) * y),
        )
    _develop(pictures, rng, strength=0.6)  # they have a real camera's faults already
    return pictures, np.stack([moved.real, moved.imag], axis=-1)


def _develop(pictures: Pictures, rng: Generator, strength: float) -> None:
    """Photometry, in place."""
    for share, change in ((0.25, defocus), (0.8, retone), (0.6, add_noise)):
        rows = np.flatnonzero(rng.random(len(pictures)) < share)
        for part in chunks(len(rows)):
            pictures[rows[part]] = change(pictures[rows[part]], rng, strength)


def _change(shots: Shots, chosen: Mask, change: Callable[[Shots], Shots]) -> None:
    """Change the chosen shots in place. Their facts are never written to."""
    rows = np.flatnonzero(chosen)
    for part in chunks(len(rows)):
        changed = change(shots.take(rows[part]))
        for whole, new in zip(_arrays(shots), _arrays(changed), strict=True):
            whole[rows[part]] = new


def _arrays(shots: Shots) -> list[np.ndarray]:
    return [field for field in (*shots, *shots.views) if isinstance(field, np.ndarray)]


def _copy(shots: Shots) -> Shots:
    copy = shots.take(np.arange(len(shots.mask)))
    views = Views(*(field.astype(float) for field in copy.views))
    return copy._replace(views=views, facts=shots.facts)
