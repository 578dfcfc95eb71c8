import json
import weakref

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from robot_flywheel.episodes.episode import Origin
from robot_flywheel.episodes.lerobot import write
from robot_flywheel.episodes.lerobot.write import write_lerobot
from robot_flywheel.episodes.recording import find_recordings, read_recording
from robot_flywheel.errors import InputError
from robot_flywheel.store.local import LocalStore
from robot_flywheel.training_set.segments import Segment
from tests.episodes.made_up import CHANNELS, assert_same, episode

ORIGIN = Origin(purpose="trial", canary=True, day="2026-03-01", conditions={"lighting": "dim"})
EPISODES = [
    episode(7, reported_success=True, confidence=np.linspace(0, 1, 6, dtype="f"), origin=ORIGIN),
    episode(8, frames=9, reported_success=False, takeover=np.arange(9) > 4),
    episode(9, frames=1),
]


def contents(store):
    return {entry.key: store.get(entry.key) for entry in store.list()}


@pytest.mark.parametrize("file_frames", [5, 100])
def test_what_is_written_reads_back(tmp_path, monkeypatch, file_frames):
    monkeypatch.setattr(write, "FILE_FRAMES", file_frames)
    store = LocalStore(tmp_path)
    write_lerobot(store, "a/b", CHANNELS, EPISODES, "pick")
    recording = read_recording(store, "a/b")
    found = list(recording.episodes())
    assert_same(found, EPISODES, "pick")
    assert [e.index for e in found] == [0, 1, 2]
    assert (recording.channels, recording.findings) == (CHANNELS, [])


def test_the_layout_is_that_of_lerobot(tmp_path, data):
    write_lerobot(LocalStore(tmp_path), "", CHANNELS, EPISODES, "pick")
    theirs = data / "lerobot/written-by-lerobot-v3.0"
    info = json.loads((tmp_path / "meta/info.json").read_text())
    assert info.keys() == json.loads((theirs / "meta/info.json").read_text()).keys()
    listing = "meta/episodes/chunk-000/file-000.parquet"
    ours, own = ({f.name: f.type for f in pq.read_schema(r / listing)} for r in (tmp_path, theirs))
    plain = {name: kind for name, kind in own.items() if not name.startswith(("stats/", "videos/"))}
    assert {name: kind for name, kind in ours.items() if not name.startswith("stats/")} == plain
    assert all(ours[name] == kind for name, kind in own.items() if "stats/action/" in name)
    pd.testing.assert_frame_equal(
        *(pd.read_parquet(root / "meta/tasks.parquet") for root in (tmp_path, theirs))
    )
    frames = pd.read_parquet(tmp_path / "data/chunk-000/file-000.parquet")
    assert list(frames) == list(info["features"])
    assert frames["observation.force"].dtype == np.float32


def test_a_stream_is_never_held_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(write, "FILE_FRAMES", 12)
    monkeypatch.setattr(write, "_SAMPLED_FRAMES", 100)
    alive, most = weakref.WeakSet(), []

    def load():
        for number in range(40):
            alive.add(one := episode(number))
            most.append(len(alive))
            yield one

    write_lerobot(LocalStore(tmp_path), "", CHANNELS, write.Streamed(load), "pick")
    assert max(most) <= 5
    found = list(read_recording(LocalStore(tmp_path), "").episodes())
    assert_same(found, list(load()), "pick")
    stats = json.loads((tmp_path / "meta/stats.json").read_text())["action"]
    action = np.concatenate([one.action for one in found])
    np.testing.assert_equal(stats["max"], action.max(0))
    np.testing.assert_allclose(stats["q50"], np.median(action, 0), atol=0.15)


@pytest.mark.parametrize("file_frames", [5, 100])
def test_stats_agree_with_numpy(tmp_path, monkeypatch, file_frames):
    monkeypatch.setattr(write, "FILE_FRAMES", file_frames)
    write_lerobot(LocalStore(tmp_path), "", CHANNELS, EPISODES, "pick")
    stats = json.loads((tmp_path / "meta/stats.json").read_text())
    action = np.concatenate([e.action for e in EPISODES])
    for name in ("min", "max", "mean", "std"):
        np.testing.assert_allclose(stats["action"][name], getattr(action, name)(0), rtol=1e-5)
    np.testing.assert_equal(stats["action"]["q90"], np.quantile(action, 0.9, 0, method="nearest"))
    assert stats["policy.confidence"]["mean"] == pytest.approx([0.5])


def test_a_segment_for_a_trainer_keeps_the_task_of_each_frame(tmp_path):
    cut = Segment(episode(0).with_tasks({0: "open", 2: "lift", 4: "open"}), 1, 6, 1.0).cut()
    write_lerobot(LocalStore(tmp_path), "", CHANNELS, [cut, episode(1, frames=2)], "pick")
    numbers = pd.read_parquet(tmp_path / "data/chunk-000/file-000.parquet")["task_index"]
    texts = pd.read_parquet(tmp_path / "meta/tasks.parquet").index[numbers]
    assert texts.tolist() == ["open", "lift", "lift", "open", "open", "pick", "pick"]


def test_each_episode_has_statistics_of_its_own(tmp_path):
    shades = [np.full((1, 16, 16, 3), shade, np.uint8) for shade in (51, 204)]
    episodes = [episode(0, pictures={"top": shades[0]}), episode(1, frames=9)]
    episodes += [episode(2, frames=4, pictures={"top": shades[1]})]
    write_lerobot(LocalStore(tmp_path), "", CHANNELS, episodes, "pick")
    rows = pq.read_table(tmp_path / "meta/episodes/chunk-000/file-000.parquet").to_pylist()
    for row, one in zip(rows, episodes, strict=True):
        for name in ("min", "max", "mean", "std"):
            expected = getattr(one.action, name)(0)
            np.testing.assert_allclose(row[f"stats/action/{name}"], expected, rtol=1e-5)
        assert row["stats/observation.force/count"] == [len(one)]
    np.testing.assert_allclose(rows[2]["stats/top/mean"], np.full((3, 1, 1), 0.8))
    assert rows[1]["stats/top/count"] == [0]


def test_an_interrupted_write_is_unseen_and_ends_in_the_same_bytes(tmp_path):
    class Interrupted(LocalStore):
        def put(self, key, data):
            if key == "origin.json":
                raise KeyboardInterrupt
            return super().put(key, data)

    resumed, clean = LocalStore(tmp_path / "a"), LocalStore(tmp_path / "b")
    with pytest.raises(KeyboardInterrupt):
        write_lerobot(Interrupted(resumed.root), "", CHANNELS, EPISODES, "pick")
    assert find_recordings(resumed.list()) == {}
    for store in (resumed, clean):
        write_lerobot(store, "", CHANNELS, EPISODES, "pick")
    assert contents(resumed) == contents(clean)


@pytest.mark.parametrize(
    ("episodes", "message"),
    [
        ([], "no frames"),
        ([episode(0, action=np.zeros((6, 2)))], r"action of shape \(6, 3\), and has \(6, 2\)"),
        ([episode(0)], "holds another recording"),
    ],
)
def test_a_refused_write_changes_nothing(tmp_path, episodes, message):
    store = LocalStore(tmp_path)
    write_lerobot(store, "", CHANNELS, EPISODES, "pick")
    before = contents(store)
    with pytest.raises(InputError, match=message):
        write_lerobot(store, "", CHANNELS, episodes, "pick")
    assert contents(store) == before
