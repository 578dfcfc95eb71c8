"""What a step costs a 30 Hz loop with two 480x640 cameras.

    .venv/bin/python benchmarks/cameras.py DATASET [--encoder NAME]

Both cameras replay the first video of DATASET, at different places. The step is `record`, or with
an encoder `act`, behind which is a one-node policy. Thread time leaves out what other programs took
from the core. The process's time includes encoding the videos, which other threads do.
"""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from robot_flywheel.cli.encoder import SIDE
from robot_flywheel.episodes.opening import open_recording, store_of
from robot_flywheel.episodes.video import read_frames
from robot_flywheel.robot.client import Robot
from robot_flywheel.robot.release import Release
from robot_flywheel.store.local import LocalStore
from tests.robot.bench import CHANNELS, STATE, deploy, release

FPS, STEPS, SIZE, PICTURES = 30, 300, (480, 640), 100


def made_up(encoder: str | None, side: int) -> Release:
    channels = CHANNELS.but(fps=FPS)
    if encoder is None:
        return release(1, channels=channels)
    from robot_flywheel.models.encoders.pretrained import pretrained_sight

    sizes = {f"observation.images.{name}": SIZE for name in ("front", "wrist")}
    sight = pretrained_sight(encoder, sizes, side)
    plain = release(1, channels=sight.added_to(channels))
    manifest = plain.manifest.but(encoder=plain.manifest.channels.frozen)
    return replace(plain, manifest=manifest, encoder=sight.encoder)


def main(dataset: Path, encoder: str | None, side: int) -> None:
    ref, *_ = next(open_recording(dataset).episodes()).videos.values()
    pictures, times = list(read_frames(store_of(dataset), ref, PICTURES, SIZE)), []
    with tempfile.TemporaryDirectory() as scratch:
        deploy(store := LocalStore(Path(scratch, "store")), made_up(encoder, side))
        with Robot(store, "bench", folder=Path(scratch, "robot")) as robot:
            with robot.episode() as live:
                began, used = time.perf_counter(), time.process_time()
                for step in range(STEPS):
                    time.sleep(max(0, began + step / FPS - time.perf_counter()))
                    front, wrist = (pictures[(step + ahead) % PICTURES] for ahead in (0, 50))
                    seen = {STATE: [0], "front": front, "wrist": wrist}
                    wall, thread = time.perf_counter(), time.thread_time()
                    live.act(seen) if encoder else live.record(seen, [0])
                    times.append((time.perf_counter() - wall, time.thread_time() - thread))
                ended = time.perf_counter()
            print(f"Ending the episode took {1e3 * (time.perf_counter() - ended):.0f} ms")
            print(f"The process used {1e3 * (time.process_time() - used) / STEPS:.1f} ms a step")
    for clock, values in zip(("wall", "thread"), 1e3 * np.array(times).T, strict=True):
        median, tail = np.percentile(values, [50, 99])
        print(f"{clock:6}: median {median:.2f} ms, 99th {tail:.2f}, most {values.max():.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--encoder")
    parser.add_argument("--encoder-size", type=int, default=SIDE)
    arguments = parser.parse_args()
    main(arguments.dataset, arguments.encoder, arguments.encoder_size)
