"""What the augmentations do to pixels, knowing nothing of labels.

Pictures are worked on as planes, (B, 3, H, W) in float32, where numpy broadcasts fastest.
"""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from robot_flywheel.episodes.episode import Floats, Ints, Pictures

_CHUNK = 16


def chunks(count: int) -> Iterator[slice]:
    """Runs of pictures that are short enough to stay in the processor's cache."""
    return (slice(start, start + _CHUNK) for start in range(0, count, _CHUNK))


def each(values: Floats) -> Floats:
    """(B,) to (B, 1, 1): one number for all the pixels of a picture."""
    return values.astype(np.float32)[:, None, None]


def grid(height: int, width: int) -> tuple[Floats, Floats]:
    """Every pixel's x, (1, W), and y, (H, 1)."""
    return np.arange(width, dtype=np.float32)[None], np.arange(height, dtype=np.float32)[:, None]


def to_planes(pictures: Pictures) -> Floats:
    return pictures.transpose(0, 3, 1, 2).astype(np.float32, order="C")


def to_pictures(planes: Floats) -> Pictures:
    levels = (planes + 0.5).clip(0, 255).astype(np.uint8)
    return np.stack(list(levels.swapaxes(0, 1)), axis=-1)


def nearest(x: Floats, y: Floats, height: int, width: int) -> Ints:
    """The flat index in a (B, H, W) array of the pixel closest to each (B, ., .) place."""
    within = y.round().clip(0, height - 1) * width + x.round().clip(0, width - 1)
    return within.astype(np.intp) + height * width * np.arange(len(x))[:, None, None]


def sample(pictures: Pictures, x: Floats, y: Floats) -> Pictures:
    """The colours at (B, H, W) places, bilinearly. Past its border, a picture's edge repeats.

    SciPy's `map_coordinates` takes four times as long.
    """
    height, width = pictures.shape[1:3]
    x, y = x.clip(0, width - 1), y.clip(0, height - 1)
    left, top = np.floor(x).clip(0, width - 2), np.floor(y).clip(0, height - 2)
    corner, across, down = nearest(left, top, height, width), x - left, y - top
    planes = []
    for plane in np.moveaxis(pictures, -1, 0).astype(np.float32, order="C").reshape(3, -1):
        a, b, c, d = (plane[step:].take(corner) for step in (0, 1, width, width + 1))
        upper, lower = a + across * (b - a), c + across * (d - c)
        planes.append(upper + down * (lower - upper))
    return to_pictures(np.stack(planes, axis=1))


def softened(planes: Floats, variance: Floats) -> Floats:
    """Blurred by a kernel with this (B,) variance in square pixels: at most 1. Below 0 sharpens."""
    flow = each(variance / 4)[:, None]
    planes = planes.copy()
    for view in (planes, planes.swapaxes(2, 3)) * 2:
        passed = flow * np.diff(view)
        view[..., :-1] += passed
        view[..., 1:] -= passed
    return planes


def white_noise(shape: tuple[int, ...], rng: Generator) -> Floats:
    """Standard normal. Pictures get different stretches of one draw, which is much quicker."""
    size = int(np.prod(shape[1:]))
    stretches = np.lib.stride_tricks.sliding_window_view(
        rng.standard_normal(2 * size, dtype=np.float32), size
    )
    return stretches[rng.integers(size, size=shape[0])].reshape(shape)
