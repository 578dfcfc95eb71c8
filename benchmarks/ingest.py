"""Time and memory to read a LeRobot v3.0 delivery into a project and triage it.

    .venv/bin/python benchmarks/ingest.py [FRAMES ...]

The data is made up, with the pick-place cell's 27 elements, 100 frames an episode and a tenth of
them failures. Each size is measured in a process of its own, and deleted afterwards.
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import numpy as np

from robot_flywheel.episodes.channels import Channels
from robot_flywheel.episodes.episode import Episode, Origin
from robot_flywheel.episodes.lerobot.write import write_lerobot
from robot_flywheel.inbox.intake import ingest_recordings
from robot_flywheel.operations.create import cell_settings, create_project
from robot_flywheel.state.project import Project
from robot_flywheel.state.transitions import opened
from robot_flywheel.store import folders

EPISODE_FRAMES, DATASET_FRAMES = 100, 1_000_000


def made_up(channels: Channels, number: int) -> Episode:
    rng = np.random.default_rng(number)

    def walk(names: tuple[str, ...]) -> np.ndarray:
        return rng.standard_normal((EPISODE_FRAMES, len(names)), np.float32).cumsum(axis=0)

    return Episode(
        index=number,
        timestamps=np.arange(EPISODE_FRAMES) / channels.fps,
        observations={key: walk(one.names) for key, one in channels.observations.items()},
        action=walk(channels.action.names),
        takeover=np.zeros(EPISODE_FRAMES, bool),
        confidence=rng.uniform(0.5, 1, EPISODE_FRAMES).astype(np.float32),
        reported_success=number % 10 != 0,
        origin=Origin(purpose="production", day=date(2027, 1, 1) + timedelta(number // 500)),
    )


def deliver(folder: Path, frames: int) -> None:
    channels = cell_settings("pick-place")["channels"]
    project = create_project(folder, job="Made up", channels=channels)
    for start in range(0, frames, DATASET_FRAMES):
        stop = min(start + DATASET_FRAMES, frames)
        numbers = range(start // EPISODE_FRAMES, stop // EPISODE_FRAMES)
        episodes = [made_up(channels, number) for number in numbers]
        write_lerobot(project.store, f"{folders.RECORDINGS}/{start}", channels, episodes, "Made up")


def measure(folder: Path, frames: int) -> None:
    from robot_flywheel.annotation.triage_pool import choose_episodes
    from robot_flywheel.stage.context import Context

    began, began_cpu = time.perf_counter(), time.process_time()
    project, now = Project(folder), datetime.now(UTC)
    record = ingest_recordings(project, project.record()).record
    reading_cpu = time.process_time() - began_cpu
    record = opened(record, project.objects.put(project.settings.model_dump_json().encode()), now)
    record = record.but(cycles=[record.cycles[0].but(rows=(0, record.data.episodes))])
    choice = choose_episodes(
        Context(project, record, "triage", now), project.settings.triage.label_budget
    )
    if record.data.frames != frames or not choice or choice.pool_size * EPISODE_FRAMES != frames:
        raise RuntimeError(f"Not all {frames:,} frames were read and triaged.")
    cpu = time.process_time() - began_cpu
    unit = 1 if sys.platform == "darwin" else 1024
    peak = unit * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(
        f"{frames:,} frames: {time.perf_counter() - began:.1f} s, {cpu:.1f} s of CPU "
        f"({reading_cpu:.1f} to read, {cpu - reading_cpu:.1f} to triage), {peak / 1e9:.2f} GB"
    )


def apart(work: Callable[[Path, int], None], folder: Path, frames: int) -> None:
    with multiprocessing.get_context("spawn").Pool(1) as process:
        process.apply(work, (folder, frames))


if __name__ == "__main__":
    for size in [int(text) for text in sys.argv[1:]] or [1_000_000, 10_000_000]:
        with tempfile.TemporaryDirectory() as scratch:
            apart(deliver, Path(scratch), size)
            apart(measure, Path(scratch), size)
