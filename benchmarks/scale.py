"""Time and memory to ingest, triage and export episodes from two cameras, through the commands.

    .venv/bin/python benchmarks/scale.py [EPISODES ...]

The data is made up: 14 joints, 300 frames at 30 Hz, a tenth of them failures, and two cameras of
64 by 48 pixels. As LeRobot records by default, it is AV1 with a key frame every second picture,
and episodes share files. Memory is the peak of the summed RSS of a command's processes.
"""

import io
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from datetime import date, timedelta
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import psutil

from robot_flywheel.episodes.channels import Channel, Channels
from robot_flywheel.episodes.episode import Episode, Origin
from robot_flywheel.episodes.lerobot.videos import Footage, video_key
from robot_flywheel.episodes.lerobot.write import Streamed, write_lerobot
from robot_flywheel.store.local import LocalStore

FRAMES, FPS, HEIGHT, WIDTH = 300, 30, 48, 64
EPISODES_PER_VIDEO = 100
"""About what fills one of LeRobot's 200 MB files at 640 by 480."""
CAMERAS = ("observation.images.top", "observation.images.wrist")
JOINTS = Channel(names=tuple(f"joint_{number}" for number in range(14)))
CHANNELS = Channels(fps=FPS, observations={"observation.state": JOINTS}, action=JOINTS)


def made_up(number: int) -> Episode:
    path = np.random.default_rng(number).standard_normal((FRAMES + 1, 14), np.float32).cumsum(0)
    return Episode(
        index=number,
        timestamps=np.arange(FRAMES) / FPS,
        observations={"observation.state": path[:-1]},
        action=path[1:],
        takeover=np.zeros(FRAMES, bool),
        reported_success=number % 10 != 0,
        origin=Origin(day=date(2027, 1, 1) + timedelta(number // 50)),
    )


def one_episode_of_video() -> bytes:
    texture = np.random.default_rng(0).integers(256, size=(6, 8, 3), dtype=np.uint8)
    texture, buffer = texture.repeat(8, 0).repeat(8, 1), io.BytesIO()
    with av.open(buffer, "w", format="mp4") as container:
        stream = container.add_stream("libsvtav1", FPS, {"g": "2", "crf": "30", "preset": "12"})
        stream.height, stream.width = HEIGHT, WIDTH
        for frame in range(FRAMES):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.roll(texture, frame, 1))))
        container.mux(stream.encode())
    return buffer.getvalue()


def repeated(video: bytes, times: int) -> bytes:
    buffer = io.BytesIO()
    with av.open(io.BytesIO(video)) as source, av.open(buffer, "w", format="mp4") as container:
        stream = container.add_stream_from_template(source.streams.video[0], opaque=True)
        for start in range(0, times * FRAMES, FRAMES):
            source.seek(0)
            for number, packet in zip(range(FRAMES), source.demux(), strict=False):
                packet.stream, packet.time_base, packet.duration = stream, Fraction(1, FPS), 1
                packet.pts = packet.dts = start + number
                container.mux(packet)
    return buffer.getvalue()


def record(folder: Path, numbers: range, video: bytes) -> Path:
    store, count = LocalStore(folder), len(numbers)
    places = [(n // EPISODES_PER_VIDEO, n % EPISODES_PER_VIDEO * FRAMES) for n in range(count)]
    files = {}
    for file, start in enumerate(range(0, count, EPISODES_PER_VIDEO)):
        own = min(EPISODES_PER_VIDEO, count - start)
        files[own] = files.get(own) or repeated(video, own)
        for camera in CAMERAS:
            store.put(video_key(camera, file), files[own])
    footage = Footage(HEIGHT, WIDTH, np.full((count, 3), 0.5), places, coding=("av1", "yuv420p"))
    episodes = Streamed(lambda: map(made_up, numbers))
    write_lerobot(store, "", CHANNELS, episodes, "Made up", dict.fromkeys(CAMERAS, footage))
    return folder


def flywheel(*words: object) -> tuple[dict, np.ndarray]:
    """Its answer, and its seconds, seconds of CPU and bytes."""
    command = [sys.executable, "-c", "from robot_flywheel.cli.main import main; main()"]
    began, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile() as answer:
        child = subprocess.Popen([*command, *map(str, words), "--json"], stdout=answer)
        top = psutil.Process(child.pid)
        while not (ended := os.wait4(child.pid, os.WNOHANG))[0]:
            with suppress(psutil.Error):
                peak = max(peak, sum(p.memory_info().rss for p in [top, *top.children(True)]))
            time.sleep(0.1)
        _, child.returncode, usage = ended
        if child.returncode:
            raise RuntimeError(f"flywheel {words[0]} failed.")
        answer.seek(0)
        # The kernel's figure for the largest process catches a peak between two samples.
        peak = max(peak, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
        cost = time.perf_counter() - began, usage.ru_utime + usage.ru_stime, peak
        return json.load(answer), np.array(cost)


def measure(work: Path, count: int, video: bytes) -> np.ndarray:
    project, shown = ("--project", work / "project"), 5
    flywheel("init", project[1], "--from", record(work / "shown", range(shown), video))
    rollouts = record(work / "rollouts", range(shown, shown + count), video)
    steps = {
        "triage, with no project": ("triage", rollouts),
        "ingest": ("ingest", rollouts, "--set", "purpose=production", *project),
        "advance, to a batch with clips": ("advance", *project),
        "export": ("export", work / "out", "--where", "purpose=production", *project),
    }
    costs = []
    for name, words in steps.items():
        answer, cost = flywheel(*words)
        costs.append(cost)
        print(f"{count:,} episodes, {name}: {described(cost)}", flush=True)
    if answer["episodes"] != count or answer["cameras"] != list(CAMERAS):
        raise RuntimeError(f"Not everything was exported: {answer}")
    if not any((work / "project/outbox/batches").rglob("*.mp4")):
        raise RuntimeError("Triage made no batch with clips.")
    total = np.array([*np.sum(costs, axis=0)[:2], np.max(costs, axis=0)[2]])
    print(f"{count:,} episodes, in all: {described(total)}")
    return total


def described(cost: np.ndarray) -> str:
    return f"{cost[0]:.1f} s, {cost[1]:.1f} s of CPU, {cost[2] / 1e9:.2f} GB"


if __name__ == "__main__":
    os.environ["SVT_LOG"] = "1"
    totals, clip = [], one_episode_of_video()
    for size in [int(text) for text in sys.argv[1:]] or [200, 2000]:
        with tempfile.TemporaryDirectory() as scratch:
            totals.append(measure(Path(scratch), size, clip))
    wall, cpu, _ = totals[-1] / totals[0]
    print(f"The last took {wall:.1f} times as long as the first, and {cpu:.1f} times the CPU.")
