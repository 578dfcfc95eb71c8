"""How long a robot's program waits: in `act`, and from one episode to the next.

    .venv/bin/python benchmarks/robot.py PROJECT

PROJECT is a demo's folder. Its production release runs from a copy, on made-up observations, while
episodes are spooled and delivered. Steps come 1 ms apart, so deliveries fall on far more of them
than at a real control rate. Thread time leaves out what other programs took from the core.
"""

import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from robot_flywheel.robot.client import Robot

EPISODES, STEPS, PAUSE_S = 200, 100, 0.001


@contextmanager
def timed(times: list[tuple[float, float]]) -> Iterator[None]:
    thread, wall = time.thread_time(), time.perf_counter()
    yield
    times.append((time.perf_counter() - wall, time.thread_time() - thread))


def main() -> None:
    times: dict[str, list[tuple[float, float]]] = {"act": [], "begin": [], "end": []}
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(Path(sys.argv[1], "releases"), Path(scratch, "store/releases"))
        with Robot(Path(scratch, "store"), "bench", folder=Path(scratch, "robot")) as robot:
            ((release, _),) = robot.assign(1, with_canary=False)
            channels, rng = release.manifest.channels.observations, np.random.default_rng(100)
            for _ in range(EPISODES):
                episode = robot.episode()
                with timed(times["begin"]):
                    live = episode.__enter__()
                for _ in range(STEPS):
                    seen = {key: rng.normal(0, 0.1, len(c.names)) for key, c in channels.items()}
                    time.sleep(PAUSE_S)
                    with timed(times["act"]):
                        live.act(seen)
                with timed(times["end"]):
                    episode.__exit__(None, None, None)
            print(f"{EPISODES - robot.undelivered} of {EPISODES} episodes delivered meanwhile")
    print(f"{release.manifest.version}, {len(release.weights) / 1e6:.2f} MB; milliseconds")
    for name, taken in times.items():
        for clock, values in zip(("wall", "thread"), 1e3 * np.array(taken).T, strict=True):
            median, tail = np.percentile(values, [50, 99])
            figures = f"median {median:.3f}, 99th percentile {tail:.3f}, most {values.max():.1f}"
            print(f"{name:5} {clock:6} n={len(values):,}: {figures}")


if __name__ == "__main__":
    main()
