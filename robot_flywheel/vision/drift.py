"""Whether generated pictures still show what their labels say.

Each link is checked: pose to keypoints, pose to mask and depth, and mask to pixels. One wrong
keypoint is always caught. The other links are binomial tests over a batch, which miss a few wrong
pictures, so use batches of 100 or more.
"""

import numpy as np
from scipy.stats import binom

from robot_flywheel.episodes.episode import Floats, Mask
from robot_flywheel.errors import FlywheelError
from robot_flywheel.sim.optics import Shots
from robot_flywheel.vision.pixels import nearest

LIMIT_PX = 0.5
_NEAR_PX = 2
_PROFILE_PX = 4
_EDGE_CONTRAST = 1.2
_FALSE_ALARMS = 1e-4
# The shares of sound shots that may fail: clutter hides an object, or it has the table's colour.
_ASTRAY_SHARE, _FAINT_SHARE, _SLID_SHARE = 0.01, 0.1, 0.25


class LabelDrift(FlywheelError):
    """A batch's pictures and labels disagree."""

    def __init__(self, cause: str) -> None:
        super().__init__(
            f"Labels have drifted: {cause}. Whatever moves pixels must move the views, pose, "
            "keypoints, mask and depth with them."
        )


def drift(shots: Shots) -> Floats:
    """(B,) in pixels: how far each shot's worst keypoint is from where its pose puts it."""
    return np.linalg.norm(shots.reprojected() - shots.keypoints, axis=-1).max(axis=1)


def check_batch(shots: Shots) -> None:
    """Raise LabelDrift unless poses, keypoints, masks, depths and pixels all agree."""
    count, off = len(shots.mask), drift(shots)
    if wrong := np.sum(~(off <= LIMIT_PX)):
        raise LabelDrift(
            f"in {wrong} of {count} pictures the keypoints are over {LIMIT_PX} px from the "
            f"reprojected pose, by up to {off.max():.1f} px"
        )
    frames = np.concatenate([shots.pose[:, :3, :3], shots.views.rotation])
    if wrong := np.sum(np.abs(np.linalg.det(frames) - 1) > 1e-3):
        raise LabelDrift(f"{wrong} poses or views are mirrored or stretched, and not rotations")
    if _too_many(astray := _off_the_mask(shots), _ASTRAY_SHARE):
        raise LabelDrift(
            f"in {astray.sum()} of {count} pictures the reprojected pose is off the mask"
        )
    if _too_many(astray := _off_the_depth(shots), _ASTRAY_SHARE):
        raise LabelDrift(
            f"in {astray.sum()} of {count} pictures the depth under the mask is not the pose's"
        )
    profiles = _edge_profiles(shots)
    on, beside = profiles[..., _PROFILE_PX].sum(1), profiles[..., [0, 1, -2, -1]].mean(2).sum(1)
    if _too_many(faint := on <= _EDGE_CONTRAST * beside, _FAINT_SHARE):
        raise LabelDrift(
            f"in {faint.sum()} of {len(faint)} pictures the mask's outline is not on an edge"
        )
    keener = profiles > profiles[..., _PROFILE_PX, None]
    axis, step = np.unravel_index(keener.sum(axis=0).argmax(), keener.shape[1:])
    if _too_many(slid := keener[:, axis, step], _SLID_SHARE):
        raise LabelDrift(
            f"in {slid.sum()} of {len(slid)} pictures the edges lie {step - _PROFILE_PX:+d} px "
            f"along {'xy'[axis]} from the mask's outline"
        )


def _too_many(failed: Mask, usual_share: float) -> bool:
    return bool(binom.sf(failed.sum() - 1, len(failed), usual_share) < _FALSE_ALARMS)


def _in_camera(shots: Shots) -> Floats:
    """(B, K, 3): the keypoints in the camera's frame."""
    world = shots.points @ shots.pose[:, :3, :3].swapaxes(1, 2) + shots.pose[:, None, :3, 3]
    return (world - shots.views.position[:, None]) @ shots.views.rotation


def _off_the_mask(shots: Shots) -> Mask:
    """(B,): whether a keypoint in view has neither the object near it nor anything before it."""
    height, width = shots.mask.shape[1:]
    x, y = np.moveaxis(shots.reprojected()[..., None], 2, 0)
    dx, dy = np.mgrid[-_NEAR_PX : _NEAR_PX + 1, -_NEAR_PX : _NEAR_PX + 1].reshape(2, -1)
    around, ahead = nearest(x + dx, y + dy, height, width), _in_camera(shots)[..., 2:]
    # The table under a keypoint comes nearer too, by about a pixel's width with each pixel.
    slope = 2 * _NEAR_PX * ahead / shots.views.focal[:, None, None]
    explained = shots.mask.take(around) | (shots.depth.take(around) < ahead - slope)
    # A warp leaves a border that no camera saw.
    in_view = (np.abs(x / (width - 1) - 0.5) < 0.4) & (np.abs(y / (height - 1) - 0.5) < 0.4)
    return (in_view[..., 0] & ~explained.any(axis=2)).any(axis=1)


def _off_the_depth(shots: Shots) -> Mask:
    """(B,): whether a tenth of the mask is nearer or further than the object can reach."""
    local = _in_camera(shots)
    reach = np.linalg.norm(local[:, None] - local[:, :, None], axis=-1).max(axis=(1, 2))
    row = shots.mask.nonzero()[0]
    beyond = ~(np.abs(shots.depth[shots.mask] - local[..., 2].mean(axis=1)[row]) < reach[row])
    return np.bincount(row, beyond, len(local)) > 0.1 * np.bincount(row, minlength=len(local))


def _edge_profiles(shots: Shots) -> Floats:
    """(N, 2, steps), for the N shots with an outline: the change of colour along x and along y,
    summed over the mask's outline when that is slid the same way by each step."""
    count, steps = len(shots.mask), np.arange(-_PROFILE_PX, _PROFILE_PX + 2)
    profiles = np.zeros((count, 2, len(steps) - 1))
    for axis in range(2):
        mask, pictures = shots.mask.swapaxes(2, 2 - axis), shots.pictures.swapaxes(2, 2 - axis)
        row, line, place = np.diff(mask).nonzero()
        places = (place[:, None] + steps).clip(0, mask.shape[2] - 1)
        colours = pictures[row[:, None], line[:, None], places].astype(np.int16)
        np.add.at(profiles[:, axis], row, np.abs(np.diff(colours, axis=1)).sum(2).astype(float))
    return profiles[np.diff(shots.mask).any(axis=(1, 2))]
