"""Giving renders the look of a site's fixed camera, learned from frames that have no labels.

A frame is explained as the background of its lighting (day, night), changed by its own light
(exposure, flicker, glare), with an object on it, plus grain. A translation puts a rendered
object, in its own place and shape, where the real one was taken out.

Shadows are not learned, and rendered clutter is dropped. With about 20 frames, specks of real
objects can remain in a background. Translate before augmenting, while the background lines up.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import ndimage
from scipy.cluster import hierarchy

from robot_flywheel.episodes.episode import Floats, Ints, Mask, Pictures
from robot_flywheel.errors import InputError
from robot_flywheel.sim.optics import Shots
from robot_flywheel.vision.pixels import chunks, each, softened, to_pictures, to_planes

FEWEST_FRAMES = 5
_MOST_FRAMES = 240
_MOST_LIGHTINGS = 4
_DARK = 8.0
"""Added to both sides of a ratio of levels, so that noise in the black does not rule it."""
_GLOW_PX = 2
_CROSSED_SHARE = 0.75
_SQUARE = np.ones((1, 3, 3), bool)


class Look(NamedTuple):
    """What was learned from N frames. Pictures are planes, in levels from 0 to 255."""

    lighting: Ints
    """(N,): which lighting each frame has."""
    backgrounds: Floats
    """(lightings, 3, H, W): the empty scene."""
    gain: Floats
    """(N, 3, H, 1): each frame's exposure, colour and flicker, row by row."""
    glow: Floats
    """(N, 1, H, W): the smooth white light that is added to it, such as glare."""
    grain: Floats
    """(N, 3, H, W): its sensor noise and compression artefacts."""
    colour: Floats
    """(N, 3): its object's mean colour, before gain and glow."""
    wires: Floats
    """(H, W): how much light the scene's long, thin, dark things, such as a cable, take."""
    blur: float
    """The variance, in square pixels, that makes a render as soft as the frames."""


def learn_look(real: Pictures, rendered: Pictures, seed: int) -> Look:
    """`real` are from one fixed camera, with the object in different places."""
    if len(real) < FEWEST_FRAMES:
        raise InputError(
            f"A camera's look cannot be learned from {len(real)} frames. "
            f"Record at least {FEWEST_FRAMES} attempts."
        )
    if real.shape[1:] != rendered.shape[1:]:
        raise InputError(
            f"The site's frames have the shape {real.shape[1:]} and the renders "
            f"{rendered.shape[1:]}. Record at the size of the cell's camera."
        )
    frames = to_planes(real[np.random.default_rng(seed).permutation(len(real))[:_MOST_FRAMES]])
    lighting = _lightings(frames)
    groups = [frames[lighting == n] for n in range(lighting.max() + 1)]
    backgrounds, *parts = zip(*map(_explain, groups), strict=True)
    gain, glow, grain, colour = map(np.concatenate, parts)
    blur = _blur(frames[:32], to_planes(rendered[:32]))
    wires = _wires(max(backgrounds, key=np.mean))
    return Look(np.sort(lighting), np.stack(backgrounds), gain, glow, grain, colour, wires, blur)


def translate(shots: Shots, look: Look, rng: Generator) -> Shots:
    """Only the pictures change."""
    pictures = np.empty_like(shots.pictures)
    for part in chunks(len(pictures)):
        pictures[part] = _paint(shots.take(part), look, rng)
    return shots._replace(pictures=pictures)


def _paint(shots: Shots, look: Look, rng: Generator) -> Pictures:
    count = len(shots.mask)
    frame = rng.integers(len(look.lighting), size=count)
    lighting = look.lighting[frame]
    first, end = (np.searchsorted(look.lighting, lighting, side) for side in ("left", "right"))
    lender, other = rng.integers(first, end, (2, count))
    colour = look.colour[lender] * np.exp(rng.normal(0, 0.08, (count, 3)))
    cover = shots.mask[:, None].astype(np.float32)
    layer = np.concatenate([cover * _recoloured(shots, colour, rng), cover], axis=1)
    layer = softened(layer, look.blur * rng.uniform(0.6, 1.2, count))
    scene = layer[:, :3] + (1 - layer[:, 3:]) * look.backgrounds[lighting]
    # Whether a wire is in front is not learned, so both are shown. If it sways, the background
    # has it too thin and too pale.
    sway, crossed = rng.uniform(0, 1, count), rng.random(count) < _CROSSED_SHARE
    wires = softened(np.broadcast_to(look.wires, cover.shape), sway / 2)
    scene *= 1 - (wires * each(crossed * (1 + 1.5 * sway))[:, None]).clip(0, 0.85)
    return to_pictures(scene * look.gain[frame] + look.glow[frame] + look.grain[other])


def _recoloured(shots: Shots, colour: Floats, rng: Generator) -> Floats:
    """With the object's mean at a (B, 3) colour. Its shading stays, since that may be a label."""
    planes = to_planes(shots.pictures) + 1
    grey = planes.mean(axis=1, keepdims=True)
    planes = grey + each(rng.uniform(0, 0.6, len(planes)))[:, None] * (planes - grey)
    scale = colour / _mean_of(planes, shots.mask).clip(1)
    return planes * scale.astype(np.float32)[..., None, None]


def _lightings(frames: Floats) -> Ints:
    """(N,) from 0: as many groups of like colour as leave each enough frames."""
    tree = hierarchy.ward(np.log(np.median(frames[..., ::3, ::3], axis=(2, 3)) + _DARK))
    cuts = (hierarchy.fcluster(tree, n, "maxclust") - 1 for n in range(_MOST_LIGHTINGS, 0, -1))
    return next(
        cut
        for cut in cuts
        if np.bincount(cut).min() >= (FEWEST_FRAMES if cut.max() < 2 else 6 * FEWEST_FRAMES)
    )


def _explain(frames: Floats) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """One lighting's background, and each frame's gain, glow, grain and object colour."""
    # A median passes over the object, which is seldom in one place and is narrower than a row.
    gain = np.median((frames + _DARK) / (np.median(frames, axis=0) + _DARK), axis=3, keepdims=True)
    background = _background(frames / gain)
    rest = frames - gain * background
    noise = 1.5 * np.median(np.abs(rest[..., ::3, ::3])) + 0.5
    things = _things(rest)
    glow = _spread(rest, ~things).min(axis=1, keepdims=True).clip(0)
    rest -= glow
    # Rims are blurred, and a cable that sways is thin: neither has the object's colour.
    contrast = np.abs(rest).max(axis=1) * (things & (glow[:, 0] < 3 * noise))
    least = np.maximum(2 * noise, 0.15 * contrast.max(axis=(1, 2), keepdims=True))
    solid = ndimage.binary_erosion(contrast > least, _SQUARE, 2)
    solid |= things & ~solid.any(axis=(1, 2), keepdims=True)
    colour = _mean_of((frames - glow) / gain, solid)
    # Grain is borrowed from elsewhere where it would carry a ghost of the real object.
    spoiled = (things | (glow[:, 0] > noise))[:, None]
    grain = np.where(spoiled, 0, rest - _spread(rest, ~things)).clip(-4 * noise, 4 * noise)
    half = (frames.shape[2] // 2, frames.shape[3] // 2)
    grain = np.where(spoiled, np.roll(grain, half, axis=(2, 3)), grain)
    return background, gain, glow, grain, colour


def _background(frames: Floats) -> Floats:
    """The median. Where objects stood too often for that, the median of the frames that have
    least going on around the place."""
    median = np.median(frames, axis=0)
    off = np.abs(frames - median).max(axis=1, keepdims=True)
    odd = off > 3 * np.median(off[..., ::3, ::3]) + 1
    crowded = ndimage.binary_opening(odd.mean(axis=0) >= 0.4, _SQUARE, 2)
    busy = _spread(odd.astype(np.float32), ~crowded, frames.shape[2] / 16)[:, :, crowded[0]]
    calmest = busy.argsort(axis=0)[: max(len(frames) // 3, 3)]
    chosen = np.take_along_axis(frames[:, :, crowded[0]], calmest, axis=0)
    median[:, crowded[0]] = np.median(chosen, axis=0)
    return median


def _things(rest: Floats) -> Mask:
    """(N, H, W): where a frame has something with sharp edges that the background has not.

    Glare can be brighter than any object, but it has little detail for its brightness.
    """
    smooth = softened(rest, np.ones(len(rest)))
    detail = np.abs(smooth - softened(smooth, np.ones(len(rest)))).max(axis=1)
    height = ndimage.maximum_filter(np.abs(smooth).max(axis=1), (1, 5, 5))
    floor = np.median(detail[:, ::3, ::3], axis=(1, 2), keepdims=True)
    sharp = detail > 2.5 * floor + 0.04 * height
    grown = ndimage.maximum_filter(sharp, (1, 9, 9))
    filled = np.stack([ndimage.binary_fill_holes(mask) for mask in grown])
    return ndimage.minimum_filter(filled, (1, 7, 7))


def _wires(background: Floats) -> Floats:
    grey = background.mean(axis=0) + 1
    taken = 1 - grey / ndimage.grey_closing(grey, 5)
    pieces, _ = ndimage.label(taken > 0.2, _SQUARE[0])
    lengths = [max(pieces[box].shape) for box in ndimage.find_objects(pieces)]
    return taken * (np.array([0, *lengths])[pieces] > len(grey) / 5)


def _spread(planes: Floats, known: Mask, reach_px: float = _GLOW_PX) -> Floats:
    """A smooth picture that follows the known pixels and bridges the others."""
    weights = known[:, None].astype(np.float32)
    down, across = (
        ndimage.gaussian_filter1d(np.eye(size, dtype=np.float32), reach_px, axis=0)
        for size in planes.shape[2:]
    )
    return down @ (planes * weights) @ across.T / (down @ weights @ across.T + 1e-3)


def _mean_of(planes: Floats, mask: Mask) -> Floats:
    """(N, 3): the mean colour under each mask."""
    return (planes * mask[:, None]).sum(axis=(2, 3)) / mask.sum(axis=(1, 2)).clip(1)[:, None]


def _blur(real: Floats, rendered: Floats) -> float:
    tried = np.linspace(0.2, 1, 5)
    sharpness = [_sharpness(softened(rendered, np.full(len(rendered), blur))) for blur in tried]
    return float(tried[np.abs(np.subtract(sharpness, _sharpness(real))).argmin()])


def _sharpness(planes: Floats) -> float:
    """How much of the strongest edges' rise over three pixels takes place in one."""
    grey = planes.mean(axis=1)
    steps, rises = np.abs(np.diff(grey)), np.abs(grey[..., 3:] - grey[..., :-3])
    step, rise = (np.quantile(change, 0.995, axis=(1, 2)) for change in (steps, rises))
    return float(np.median(step / (rise + 1e-6)))
