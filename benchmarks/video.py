"""Whether triage notices a changed picture in real video, through a pretrained encoder.

python benchmarks/video.py DATASET

It has one camera. Each filmed episode in turn is changed for two seconds, and scored
against the others as they are.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from robot_flywheel.cli.encoder import SIDE, encoder_for
from robot_flywheel.episodes.episode import SIGHT
from robot_flywheel.episodes.opening import open_recording, store_of
from robot_flywheel.episodes.sight import filmed_blocks
from robot_flywheel.episodes.video import read_frames
from robot_flywheel.robot.frozen_encoder import Viewer
from robot_flywheel.robot.image_encoder import ImageEncoder
from robot_flywheel.triage.pool import Pool
from robot_flywheel.triage.score import SIGNALS, score
from robot_flywheel.triage.select import shortlist
from robot_flywheel.triage.signals import measure


def covered(pictures: np.ndarray, share: float) -> np.ndarray:
    changed = pictures.copy()
    changed[:, :, : round(share * pictures.shape[2])] = (60, 30, 25)
    return changed


CHANGES = {
    "none": lambda pictures: pictures,
    "lens covered": lambda pictures: covered(pictures, 1),
    "a quarter covered": lambda pictures: covered(pictures, 0.25),
    "lights off": lambda pictures: pictures // 20,
    "lights halved": lambda pictures: pictures // 2,
}


def triaged(episodes: list, camera: str, row: int) -> tuple[float, int, int | None]:
    """That episode's sigmas for sight, its place in the queue and its moment."""
    ids, none = [str(one) for one in range(len(episodes))], np.zeros(len(episodes), bool)
    signals = measure(episodes, [camera])
    pool = Pool(ids, ["all"] * len(ids), signals, *[none] * 10, strata=["all"] * len(ids))
    scores = score(pool, 0.05, seed=0)
    place = 1 + int((scores.values > scores.values[row]).sum())
    queue = shortlist(pool, scores, place, 0, lambda asked: [episodes[int(one)] for one in asked])
    return scores.sigmas[row, SIGNALS.index("sight")], place, queue[-1].frame


def main(dataset: Path) -> None:
    recording, store = open_recording(dataset), store_of(dataset)
    sight = encoder_for(dataset, None, None, None, SIDE)
    channels = sight.added_to(recording.channels)
    (camera,) = channels.sighted
    viewer, image_encoder = (
        Viewer(sight.encoder, channels, store),
        ImageEncoder(sight.encoder, channels),
    )
    began = time.process_time()
    episodes = list(map(viewer.see, recording.episodes()))
    filmed = [row for row, one in enumerate(episodes) if filmed_blocks(one, [camera])]
    each_ms = 1e3 * (time.process_time() - began) / sum(len(episodes[row]) for row in filmed)
    print(f"{len(filmed)} of {len(episodes)} filmed, {each_ms:.0f} ms of CPU a frame")
    for row in filmed:
        episode, count = episodes[row], round(2 * channels.fps)
        start, ref = len(episode) // 2, episode.videos[camera]
        ref = ref.from_frame(start)
        pictures = np.array(list(read_frames(store, ref, count)))
        for name, change in CHANGES.items():
            seen = episode.observations[SIGHT].copy()
            seen[start : start + count] = image_encoder.look(change(pictures))[0]
            changed = replace(episode, observations=episode.observations | {SIGHT: seen})
            among = [*episodes[:row], changed, *episodes[row + 1 :]]
            sigmas, place, frame = triaged(among, camera, row)
            print(
                f"episode {episode.index}, {name} from frame {start}: {sigmas:.1f} sigmas, "
                f"place {place}, frame {frame}"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    main(parser.parse_args().dataset)
