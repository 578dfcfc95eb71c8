"""What the real LeRobot wrote goes through a project, and LeRobot then reads and edits it."""

import os
import subprocess

import pytest

from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.operations.export import export_real
from robot_flywheel.store.local import LocalStore
from robot_flywheel.training_set.lerobot_export import Contents, Mix, Part
from robot_flywheel.training_set.segments import Segment
from tests.operations.test_export import project_of

pytestmark = pytest.mark.lerobot

RECORD = """
import numpy as np
from lerobot.configs import DepthEncoderConfig
from lerobot.datasets import LeRobotDataset

pair = {"dtype": "float32", "shape": (2,), "names": ["a", "b"]}
video = {"dtype": "video", "names": ["height", "width", "channels"]}
features = {
    "observation.state": pair,
    "action": dict(pair),
    "observation.images.top": video | {"shape": (64, 64, 3)},
    "observation.images.wrist": video | {"dtype": "image", "shape": (32, 48, 3)},
    "observation.images.depth": video | {"shape": (64, 64, 1), "info": {"is_depth_map": True}},
}
scale = DepthEncoderConfig(depth_max=3.0)
dataset = LeRobotDataset.create("a/b", 10, features, root="theirs", depth_encoder=scale)
chance = np.random.default_rng(0)
for episode in range(3):
    for frame in range(6):
        dataset.add_frame({
            "observation.state": chance.random(2, np.float32),
            "action": chance.random(2, np.float32),
            "observation.images.top": np.full((64, 64, 3), 60 * episode + 10 * frame, np.uint8),
            "observation.images.wrist": np.full((32, 48, 3), (40 * frame, 90, 0), np.uint8),
            "observation.images.depth": chance.integers(500, 2500, (64, 64, 1), np.uint16),
            "task": ["open", "close"][episode == 1 or (episode == 2 and frame > 3)],
        })
    dataset.save_episode(parallel_encoding=False)
dataset.finalize()
"""

COMPARE = """
import numpy as np
from lerobot.datasets import LeRobotDataset
from lerobot.datasets.dataset_tools import delete_episodes

top, wrist, depth = (f"observation.images.{name}" for name in ("top", "wrist", "depth"))
theirs, ours = (LeRobotDataset("a/b", root, video_backend="pyav") for root in ("theirs", "ours"))
assert len(ours) == 18
for row in range(18):
    a, b = theirs[row], ours[row]
    assert a["task"] == b["task"], row
    assert (a[depth] == b[depth]).all(), row
    assert (a[top] == b[top]).all(), row
    assert (a[wrist] - b[wrist]).abs().max() < 0.04, row
np.testing.assert_allclose(ours.meta.stats[depth]["mean"], 1500, rtol=0.1)

segments = LeRobotDataset("a/b", "segments", video_backend="pyav")
assert len(segments) == 6
for row in range(6):
    assert (segments[row][top] == theirs[9 + row % 3][top]).all(), row

edited = delete_episodes(ours, [0], "edited", "a/c")
left = np.stack([theirs[row]["action"] for row in range(6, 18)])
np.testing.assert_allclose(edited.meta.stats["action"]["mean"], left.mean(0), rtol=1e-5)
np.testing.assert_allclose(edited.meta.stats["action"]["std"], left.std(0), rtol=1e-4)
assert edited.meta.stats[top]["mean"].shape == (3, 1, 1)
"""


def test_tasks_depth_and_statistics_survive_an_export_and_an_edit(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "cache"))
    python = os.environ["LEROBOT_PYTHON"]
    subprocess.run([python, "-c", RECORD], cwd=tmp_path, check=True)
    monkeypatch.setattr("robot_flywheel.episodes.lerobot.write.FILE_FRAMES", 10)
    project = project_of(tmp_path / "theirs", tmp_path / "p")
    export_real(project, LocalStore(tmp_path / "ours"), [])
    catalogue = ProjectData(project, project.record()).catalogue
    (second,) = catalogue.episodes(catalogue.table.index[1:2])
    twice = Part(episode=second.id, world="real", start=3, stop=6, copies=2)  # from no key frame
    mix = Mix(
        Contents(cameras=["observation.images.top"], parts=[twice]), [Segment(second, 3, 6, 2)]
    )
    mix.write(tmp_path / "segments", project.store, project.settings)
    subprocess.run([python, "-c", COMPARE], cwd=tmp_path, check=True)
