"""What augmentation costs, and how often the drift check is wrong, on pick-place-vision's renders.

python benchmarks/augmentation.py [--sheet FILE.png]
"""

import argparse
import time
from collections import Counter
from pathlib import Path

import numpy as np

from robot_flywheel.cells.registry import load_cell
from robot_flywheel.charts.contact_sheet import contact_sheet
from robot_flywheel.sim.rollout import staged
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.sim_site.description import site_for
from robot_flywheel.vision.augment import augment, augment_marked, to_lens
from robot_flywheel.vision.camera_fit import fit_mount
from robot_flywheel.vision.drift import LabelDrift, check_batch
from robot_flywheel.vision.geometry import flip
from robot_flywheel.vision.translate import learn_look, translate

CELL, SEED, COUNT, BATCH, ROUNDS, FRAMES = "pick-place-vision", 100, 500, 125, 5, 200


def timed(name, count, work):
    start = time.process_time()
    result = work()
    seconds = time.process_time() - start
    print(f"{name}: {seconds:.2f} s, {1000 * seconds / count:.2f} ms a picture")
    return result


def faults(shots, mirror):
    mirrored, half = flip(shots, mirror), np.arange(len(shots.mask))[:, None, None, None] % 2
    pictures = {
        "sound": shots.pictures,
        "pixels flipped": mirrored.pictures,
        "half of the pixels flipped": np.where(half, mirrored.pictures, shots.pictures),
        "pixels slid 1 px right": np.roll(shots.pictures, 1, axis=2),
        "pixels slid 1 px down": np.roll(shots.pictures, 1, axis=1),
        "pixels slid 1 px up": np.roll(shots.pictures, -1, axis=1),
        "pixels slid 2 px up": np.roll(shots.pictures, -2, axis=1),
    }
    both = shots._replace(pictures=mirrored.pictures, mask=mirrored.mask, depth=mirrored.depth)
    wrong = {name: shots._replace(pictures=changed) for name, changed in pictures.items()}
    return wrong | {"pixels, mask and depth flipped": both}


def rejected(shots):
    try:
        check_batch(shots)
    except LabelDrift:
        return True
    return False


def main(sheet):
    cell, site, rng = load_cell(CELL), site_for(CELL).cell_in(1), np.random.default_rng(SEED)
    sight, scenes = cell.sight, site.draw(Scenes.numbered(FRAMES, SEED, "site"))
    real, names = site.picture(staged(site, scenes)), (*sight.keypoints, *sight.landmarks)
    true = np.array([[one.get(n, (np.nan,) * 2) for n in names] for one in site.marks(scenes)])
    keypoints, landmarks = np.split(true, [len(sight.keypoints)], axis=1)
    points, marks = np.array([*sight.landmarks.values()]), rng.normal(landmarks[:40], 0.6)
    fit = timed("fit_mount", 40, lambda: fit_mount(sight.mount, points, marks, *real.shape[1:3]))
    print(fit)
    for name, mount in (("nominal", sight.mount), ("fitted", fit.mount)):
        exact = mount.but(position_slack_m=0, rotation_slack_rad=0, focal_slack=0)
        placed = sight.shots(scenes)._replace(views=exact.views(scenes, *real.shape[1:3]))
        misses = np.linalg.norm(placed.reprojected() - keypoints, axis=-1)
        print(f"Objects' keypoints, by the {name} mount: {np.nanmedian(misses):.2f} px off")
    lens = fit.mount.distortion
    pinhole = sight.shots(cell.draw(Scenes.numbered(COUNT, SEED)), fit.mount)
    shots = timed("to_lens", COUNT, lambda: to_lens(pinhole, lens))
    look = timed("learn_look", FRAMES, lambda: learn_look(real, shots.pictures, SEED))
    translated = timed("translate", COUNT, lambda: translate(shots, look, rng))
    augmented = timed("augment", COUNT, lambda: augment(shots, rng, sight.mirror, lens))
    timed("augment_marked", FRAMES, lambda: augment_marked(real, keypoints, rng, sight.mirror))
    timed("check_batch", COUNT, lambda: rejected(augmented))

    counts = Counter()
    for source in (shots, translated) * ROUNDS:
        made = augment(source, rng, sight.mirror, lens)
        counts["sound, in whole batches"] += rejected(made)
        for start in range(0, COUNT, BATCH):
            for name, batch in faults(made.take(slice(start, start + BATCH)), sight.mirror).items():
                counts[name] += rejected(batch)
    print(f"Rejected, of {2 * ROUNDS * COUNT // BATCH} batches ({2 * ROUNDS} whole):", dict(counts))

    if sheet:
        few = translate(shots.take(slice(8)), learn_look(real[:20], shots.pictures, SEED), rng)
        made = {"Rendered": shots, "Augmented": augmented, "Translated": translated}
        made["Translated, from 20 frames"] = few
        rows = {title: (one.pictures, one.keypoints, one.mask) for title, one in made.items()}
        rows["Site (simulated)"] = (real, keypoints, None)
        sheet.write_bytes(contact_sheet(rows, sight.keypoints))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sheet", type=Path)
    main(parser.parse_args().sheet)
