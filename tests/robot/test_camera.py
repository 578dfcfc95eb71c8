import json
import subprocess
import sys
import threading
from dataclasses import replace

import numpy as np
import pytest

from robot_flywheel.episodes.recording import find_recordings
from robot_flywheel.episodes.video import read_frames
from robot_flywheel.episodes.video_encoding import VideoEncoder
from robot_flywheel.errors import FlywheelError, InputError
from robot_flywheel.robot.client import Robot
from robot_flywheel.robot.release import load_release
from robot_flywheel.store import folders
from robot_flywheel.store.local import LocalStore
from tests.robot.bench import STATE, delivered, deploy, ran, release
from tests.robot.cameras import ARM, CAMERA, FILMED, grey, seeing, triggered
from tests.robot.manual import snippet_with


@pytest.fixture
def store(tmp_path):
    store = LocalStore(tmp_path / "store")
    deploy(store, seeing(1))
    return store


def shades(store, episode):
    return [one.mean() for one in read_frames(store, episode.videos[CAMERA], len(episode))]


def test_raw_frames_give_actions_and_arrive_as_features_and_video(store):
    buffer = grey(40)
    with Robot(store, "arm") as robot, robot.episode() as live:
        first, confidence = live.act({ARM: [5], CAMERA: buffer})
        buffer[:] = 200  # as a driver does
        held, _ = live.act({ARM: [6]})
        live.record({ARM: [7], CAMERA: buffer}, [0], takeover=True)
    assert (first[0], held[0], confidence) == (40 - 5 + 1, 40 - 6 + 1, 0.25)
    (episode,) = delivered(store)
    assert episode.observations[STATE][:, 0].tolist() == [35, 34, 193]
    assert shades(store, episode) == pytest.approx([40, 40, 200], abs=2)
    assert not np.allclose(episode.timestamps, [0, 0.1, 0.2], atol=1e-6)  # the robot's own clock


def test_a_triggered_camera_keeps_its_first_picture(store):
    deploy(store, seeing(2, channels=triggered()))
    with Robot(store, "arm") as robot, robot.episode() as live:
        actions = [live.act({ARM: [0], CAMERA: grey(shade)})[0][0] for shade in (40, 200)]
    assert actions == [42, 42]
    assert shades(store, *delivered(store)) == pytest.approx([40, 40], abs=2)


@pytest.mark.parametrize(
    ("picture", "message"),
    [
        (None, "missing from the episode's first step"),
        (grey(9)[:8], "Set the camera to that size"),
        (grey(9)[..., 0], "Set the camera to that size"),
        (grey(9).transpose(2, 0, 1), "colours last"),
        (grey(9) / 255, "float64 .* bytes from 0 to 255"),
    ],
)
def test_a_bad_picture_is_refused_with_its_mend(store, picture, message):
    with Robot(store, "arm") as robot, robot.episode() as live:
        with pytest.raises(InputError, match=message):
            live.act({ARM: [0], STATE: [1], CAMERA: picture})
        assert live.act({ARM: [0], CAMERA: grey(9)})[0] == [10]


def test_a_stalled_video_encoder_neither_blocks_a_step_nor_gathers_pictures(
    store, monkeypatch, caplog
):
    going, add = threading.Event(), VideoEncoder.add
    monkeypatch.setattr(VideoEncoder, "add", lambda *given: going.wait(60) and add(*given))
    monkeypatch.setattr("robot_flywheel.robot.video_recorder.BACKLOG_BYTES", 3 * grey(0).nbytes)
    with Robot(store, "arm") as robot, robot.episode() as live:
        for shade in (20, 60, 100, 140, 180):
            live.act({ARM: [0], CAMERA: grey(shade)})
        going.set()
    (episode,) = delivered(store)
    assert shades(store, episode) == pytest.approx([20, 60, 100, 100, 100], abs=2)
    assert episode.observations[STATE][-1] == [180]
    assert "2 of 5 frames" in caplog.text


def test_an_episode_whose_video_is_too_large_arrives_apart_without_it(store, monkeypatch, caplog):
    with Robot(store, "arm") as robot:
        for shade in (50, 60):
            with robot.episode() as live:
                live.act({ARM: [0], CAMERA: grey(shade)})
            monkeypatch.setattr("robot_flywheel.robot.video_recorder.VIDEO_BYTES", -1)
    assert [list(one.videos) for one in delivered(store)] == [[CAMERA], []]
    assert len(find_recordings(store.list(folders.RECORDINGS))) == 2
    assert "without its video" in caplog.text


def test_a_changed_encoder_is_refused_in_the_store_and_replaced_in_the_cache(store, caplog):
    with Robot(store, "arm") as robot:
        assert robot.refresh()
    (copy,) = robot.folder.rglob("encoder.onnx")
    copy.write_bytes(seeing(1, gain=2).encoder)
    with Robot(store, "arm") as robot, robot.episode() as live:
        assert live.act({ARM: [0], CAMERA: grey(9)})[0] == [10]
    assert "damaged copy" in caplog.text
    (store.root / "releases/v1/encoder.onnx").write_bytes(seeing(1, gain=2).encoder)
    with pytest.raises(FlywheelError, match="digest differs"):
        load_release(store, "v1")


@pytest.mark.parametrize("camera", [None, FILMED.camera.but(width=64)])
def test_a_robot_without_that_camera_keeps_its_release(tmp_path, camera, caplog):
    store, channels = LocalStore(tmp_path / "store"), FILMED.but(camera=camera)
    deploy(store, release(1))
    with Robot(store, "arm", channels=channels) as robot:
        assert ran(robot) == 1
        deploy(store, seeing(2))
        assert not robot.refresh()
        assert ran(robot) == 1
    assert f"v2's is {CAMERA}, 32 wide and 16 high" in caplog.text


def test_an_external_release_records_video_too(store, tmp_path):
    outside = release(2, b'{"files": []}', FILMED, kind="outside")
    deploy(store, replace(outside, source=open))
    with Robot(store, "arm") as robot, robot.episode() as live:
        live.record({ARM: [0], STATE: [3], CAMERA: grey(90)}, [1])
    assert shades(store, *delivered(store)) == pytest.approx([90], abs=2)


def test_the_documented_snippet_sees_with_numpy_and_onnxruntime_alone(store):
    snippet = snippet_with("def looker")
    program = f"""{snippet}
import sys
assert not {{"robot_flywheel", "av", "torch"}} & set(sys.modules)
seen = {{"{ARM}": [5], "{CAMERA}": np.full((16, 32, 3), 40, np.uint8)}}
print(json.dumps(looker("releases/v1")(seen)["{STATE}"].tolist()))
"""
    assert json.loads(subprocess.check_output([sys.executable, "-c", program], cwd=store.root)) == [
        35
    ]
