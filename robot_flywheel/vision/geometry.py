"""Augmentations that move pixels or hide them, and every label with them.

`Shots.facts` are never edited, so take a flipped object's place from its pose or keypoints.
"""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from robot_flywheel.episodes.episode import Floats, Ints
from robot_flywheel.sim.optics import Shots, Views
from robot_flywheel.vision.pixels import each, grid, nearest, sample

_PAN_SHARE = 0.06
_ROLL_RAD = 0.1
_ZOOM = 0.1
_DISTORTION = 0.15
_MOST_HIDDEN = 0.4
_NEWTON_STEPS = 3


def pixel_rays(views: Views, height: int, width: int) -> tuple[Floats, Floats]:
    """`Views.rays` for every pixel, in a tenth of the time: x and y, each (B, H, W)."""
    x, y = grid(height, width)
    x, y = ((at - each(views.centre[:, n])) / each(views.focal) for n, at in enumerate((x, y)))
    bend = each(views.distortion) * (x * x + y * y)
    scale = np.ones_like(bend)
    for _ in range(_NEWTON_STEPS * bool(views.distortion.any())):
        cubic = bend * scale * scale
        scale = (1 + 2 * cubic * scale) / (1 + 3 * cubic)
    return x * scale, y * scale


def seen_through(shots: Shots, views: Views) -> Shots:
    """What other cameras would see from the same positions. With no parallax, this is exact."""
    old, (height, width) = shots.views, shots.mask.shape[1:]
    turn = old.rotation.swapaxes(1, 2) @ views.rotation
    across, down = pixel_rays(views, height, width)
    x, y, z = (each(a) * across + each(b) * down + each(c) for a, b, c in turn.transpose(1, 2, 0))
    scale = each(old.focal) / z * (1 + each(old.distortion) * (x * x + y * y) / (z * z))
    x, y = x * scale + each(old.centre[:, 0]), y * scale + each(old.centre[:, 1])
    source = nearest(x, y, height, width)
    inside = (x > -0.5) & (x < width - 0.5) & (y > -0.5) & (y < height - 0.5)
    # Keypoints follow the pixels, not the pose, so that the drift check compares two routes.
    sighted = old.rays(shots.keypoints) @ old.rotation.swapaxes(1, 2) + old.position[:, None]
    return shots._replace(
        pictures=sample(shots.pictures, x, y),
        mask=shots.mask.take(source) & inside,
        depth=(shots.depth.take(source) / z).astype(np.float32, copy=False),
        views=views,
        keypoints=views.project(sighted),
    )


def shift_viewpoint(shots: Shots, rng: Generator, strength: float = 1.0) -> Shots:
    """Pan, tilt, roll and zoom the camera."""
    views, off = shots.views, strength * rng.uniform(-1, 1, (len(shots.mask), 4))
    pan = _PAN_SHARE * np.array(shots.mask.shape[1:]) / views.focal[:, None]
    turn = Rotation.from_rotvec(np.column_stack([pan * off[:, :2], _ROLL_RAD * off[:, 2]]))
    rotation, focal = views.rotation @ turn.as_matrix(), views.focal * np.exp(_ZOOM * off[:, 3])
    return seen_through(shots, views._replace(rotation=rotation, focal=focal))


def vary_lens(shots: Shots, rng: Generator, distortion: float, strength: float = 1.0) -> Shots:
    """Change the lens for one whose distortion is near the measured one."""
    drawn = distortion + strength * _DISTORTION * rng.uniform(-1, 1, len(shots.mask))
    return seen_through(shots, shots.views._replace(distortion=drawn))


def flip(shots: Shots, mirror: Sequence[int]) -> Shots:
    """Left for right. Keypoint k becomes keypoint `mirror[k]`.

    The world is mirrored in an upright plane through the camera, so that heights stay. The
    camera's and the object's own x axes are reversed too, which keeps both frames right-handed.
    """
    views, last = shots.views, shots.mask.shape[2] - 1
    heading = np.arctan2(views.rotation[:, 1, 0], views.rotation[:, 0, 0])
    normal = np.column_stack([np.cos(heading), np.sin(heading), np.zeros_like(heading)])
    reflect = np.eye(3) - 2 * normal[:, :, None] * normal[:, None]
    reverse, order = np.array([-1, 1, 1]), mirrored_order(mirror, shots.points.shape[1])
    pose, camera = shots.pose.copy(), views.position[..., None]
    pose[:, :3, :3] = reflect @ pose[:, :3, :3] * reverse
    pose[:, :3, 3:] = reflect @ (pose[:, :3, 3:] - camera) + camera
    return shots._replace(
        pictures=shots.pictures[:, :, ::-1],
        mask=shots.mask[:, :, ::-1],
        depth=shots.depth[:, :, ::-1],
        views=views._replace(
            rotation=reflect @ views.rotation * reverse, centre=flipped(views.centre, last)
        ),
        pose=pose,
        points=shots.points[:, order] * reverse,
        keypoints=flipped(shots.keypoints[:, order], last),
    )


def flipped(places: Floats, last_column: int) -> Floats:
    return places * (-1, 1) + (last_column, 0)


def mirrored_order(mirror: Sequence[int], count: int) -> Ints:
    """For each keypoint of a flipped picture, the one that it was."""
    if sorted(mirror) != list(range(count)):
        raise ValueError(f"mirror is {list(mirror)}: it must name each of {count} keypoints once.")
    return np.argsort(mirror)


def occlude(shots: Shots, rng: Generator, strength: float = 1.0) -> Shots:
    """Put a bar or a disc in front of the object, unless it would hide too much of it.

    Keypoints stay where they are: the encoder learns to place those that it cannot see.
    """
    count, (height, width) = len(shots.mask), shots.mask.shape[1:]
    span = np.ptp(shots.keypoints, axis=1).max(axis=1).clip(4, None)
    middle = shots.keypoints.mean(axis=1) + span[:, None] * rng.uniform(-0.7, 0.7, (count, 2))
    thick = span * rng.uniform(0.04, 0.25, count) * strength + 1e-6
    long = thick * np.exp(rng.uniform(0, 3.5, count))
    angle = each(rng.uniform(0, np.pi, count))
    x, y = (at - each(middle[:, n]) for n, at in enumerate(grid(height, width)))
    along = (x * np.cos(angle) + y * np.sin(angle)) / each(long)
    across = (y * np.cos(angle) - x * np.sin(angle)) / each(thick)
    cover = along * along + across * across < 1
    hidden = (cover & shots.mask).sum(axis=(1, 2)) / shots.mask.sum(axis=(1, 2)).clip(1)
    cover[hidden > _MOST_HIDDEN] = False

    row = cover.nonzero()[0]
    colour = rng.uniform(10, 200, (count, 1)) + rng.uniform(-50, 50, (count, 3))
    shading = 1 + rng.uniform(-0.3, 0.3, count)[row] * across[cover]
    pictures, depth = shots.pictures.copy(), shots.depth.copy()
    pictures[cover] = (colour[row] * shading[:, None]).clip(0, 255)
    depth[cover] = (depth.min(axis=(1, 2)) * rng.uniform(0.6, 0.9, count))[row]
    return shots._replace(pictures=pictures, mask=shots.mask & ~cover, depth=depth)
