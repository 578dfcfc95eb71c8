"""The times, cameras and task that a robot's episodes arrive with."""

import json
from datetime import UTC, datetime
from itertools import count

import numpy as np
import pytest

from robot_flywheel.episodes.video import read_frames
from robot_flywheel.errors import InputError
from robot_flywheel.inbox.intake import ingest_recordings
from robot_flywheel.operations.create import create_project
from robot_flywheel.robot.client import Robot
from robot_flywheel.store.local import LocalStore
from tests.robot.bench import STATE, delivered, deploy, release
from tests.robot.cameras import ARM, CAMERA, grey, seeing

WRIST = "observation.images.wrist"


@pytest.fixture
def store(tmp_path):
    store = LocalStore(tmp_path / "store")
    deploy(store, release(1))
    return store


def shades(store, episode, camera):
    return [one.mean() for one in read_frames(store, episode.videos[camera], len(episode))]


def test_the_callers_times_and_task_are_kept(store):
    began = datetime(2026, 3, 1, 8, 30, tzinfo=UTC)
    with Robot(store, "arm") as robot, robot.episode(started_at=began, task="Stack.") as live:
        for step in range(15):
            live.act({STATE: [step]}, timestamp=1.7e9 + step / 20)
        live.record({STATE: [0]}, [0], timestamp=1.7e9 + 1.5)
    (episode,) = delivered(store)
    assert episode.timestamps == pytest.approx([*np.arange(15) / 20, 1.5], abs=1e-5)
    assert (episode.origin.started_at, episode.origin.task) == (began, "Stack.")


@pytest.mark.parametrize(("period", "seconds"), [(0.013, 1.5), (0.095, 1.425), (0.2, 3)])
def test_only_a_loop_faster_than_real_time_is_timed_by_its_steps(
    store, monkeypatch, caplog, period, seconds
):
    monkeypatch.setattr("robot_flywheel.robot.clock.monotonic", count(0, period).__next__)
    with Robot(store, "arm") as robot, robot.episode() as live:
        for step in range(16):
            live.act({STATE: [step]})
    assert delivered(store)[0].timestamps[-1] == pytest.approx(seconds)
    assert ("faster than 10 Hz" in caplog.text) == (period == 0.013)


@pytest.mark.parametrize(
    ("second", "message"),
    [(None, "in every step"), (4, "only goes forward"), (np.nan, "seconds"), ("5", "seconds")],
)
def test_a_bad_timestamp_is_refused(store, second, message):
    with Robot(store, "arm") as robot, robot.episode() as live:
        live.act({STATE: [0]}, timestamp=5)
        with pytest.raises(InputError, match=message):
            live.act({STATE: [0]}, timestamp=second)
    assert len(delivered(store)[0]) == 1


def test_cameras_that_the_release_does_not_declare_are_recorded(store, caplog):
    small = np.full((9, 7, 3), 200, np.uint8)
    with Robot(store, "arm") as robot:
        with robot.episode(purpose="correction") as live:
            live.act({STATE: [0], CAMERA: grey(40)})
            live.act({STATE: [1], CAMERA: None, "wrist": small})
            live.record({STATE: [2], CAMERA: grey(90), "wrist": grey(0)}, [0], takeover=True)
        with robot.episode() as live:
            live.act({STATE: [3], CAMERA: grey(10)})
    both, one = delivered(store)
    assert shades(store, both, CAMERA) == pytest.approx([40, 40, 90], abs=2)
    assert shades(store, both, WRIST) == pytest.approx([200] * 3, abs=2)
    assert list(one.videos) == [CAMERA]
    assert "no frame until step 1" in caplog.text and "began with frames of (9, 7)" in caplog.text


def test_a_second_camera_is_recorded_beside_the_policys_own(store):
    deploy(store, seeing(2))
    with Robot(store, "arm") as robot, robot.episode() as live:
        assert live.act({ARM: [0], CAMERA: grey(40), WRIST: grey(160)})[0] == [42]
    (episode,) = delivered(store)
    seen = [*shades(store, episode, CAMERA), *shades(store, episode, WRIST)]
    assert seen == pytest.approx([40, 160], abs=2)


@pytest.mark.parametrize(
    "value", [grey(9) / 255, grey(9).transpose(2, 0, 1), np.ones((4, 4), np.uint16), [[1], [2, 3]]]
)
def test_whatever_cannot_be_recorded_is_named_once(store, caplog, value):
    with Robot(store, "arm") as robot:
        for x in range(2):
            with robot.episode() as live:
                assert live.act({STATE: [x], WRIST: value})[0] == [x + 1]
    assert caplog.text.count(f"{WRIST}, ") == caplog.text.count("is not recorded") == 1


def test_a_spool_of_version_1_is_delivered_with_its_video(store):
    deploy(store, seeing(2))
    with Robot(store, "arm") as robot:
        with robot.episode() as live:
            live.act({ARM: [0], CAMERA: grey(40)})
        (path,) = robot.folder.rglob("*.npz")
        arrays = dict(np.load(path))
        header = json.loads(arrays["header"].tobytes()) | {"format_version": 1}
        del header["cameras"], header["origin"]["clipped_frames"]
        np.savez(path, **arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})
    assert shades(store, *delivered(store), CAMERA) == pytest.approx([40], abs=2)


def test_attempts_with_identical_readings_all_count(tmp_path):
    first = release(1)
    project = create_project(tmp_path / "line", job="Job", channels=first.manifest.channels)
    deploy(project.store, first)
    with Robot(project.store, "arm") as robot:
        for _ in range(5):
            with robot.episode() as live:
                for step in range(4):
                    live.act({STATE: [0]}, timestamp=step / 20)
    record = ingest_recordings(project, project.record()).record
    assert record.data.episodes == 5
    assert ingest_recordings(project, record.but(intake={})).record.data.episodes == 5
