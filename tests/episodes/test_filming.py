from dataclasses import replace

import av
import numpy as np
import pytest

from robot_flywheel.episodes.channels import Channels
from robot_flywheel.episodes.find_cameras import find_cameras
from robot_flywheel.episodes.lerobot.write import write_lerobot
from robot_flywheel.episodes.recording import read_recording
from robot_flywheel.episodes.video import first_pictures, read_frames
from robot_flywheel.errors import InputError
from robot_flywheel.schema import validate
from robot_flywheel.store.local import LocalStore
from tests.robot.cameras import ARM, CAMERA, FILMED, STATE, filmed
from tests.support import contents


def written(folder, episodes):
    store = LocalStore(folder)
    write_lerobot(store, "", FILMED, episodes, "Job")
    recording = read_recording(store, "")
    return store, list(recording.episodes()), recording.findings


def test_pictures_come_back_from_videos_that_are_the_same_every_time(tmp_path, monkeypatch):
    monkeypatch.setattr("robot_flywheel.episodes.lerobot.videos.VIDEO_FRAMES", 8)
    shades = [[20], [50, 80], [], [110, 140, 170, 200], [230]]
    episodes = [filmed(number, each) for number, each in enumerate(shades)]
    store, back, findings = written(tmp_path / "a", episodes)
    assert [one.kind for one in findings if one.channel == CAMERA] == ["missing_video"]
    for episode, each in zip(back, shades, strict=True):
        if each:
            shown = [one.mean() for one in read_frames(store, episode.videos[CAMERA], 4)]
            assert shown == pytest.approx((each + each[-1:] * 3)[:4], abs=2)
    pictures, rows = first_pictures(store, [*back[::-1], back[0]], FILMED.camera)
    assert rows.tolist() == [0, 1, 3, 4, 5]
    assert pictures.mean(axis=(1, 2, 3)) == pytest.approx([230, 110, 50, 20, 20], abs=2)

    videos = sorted(store.root.rglob("*.mp4"))
    assert len(videos) == 2
    with av.open(videos[1]) as video:
        frames = list(video.decode(video=0))
    assert frames[0].key_frame and frames[4].key_frame
    assert [frame.time for frame in frames] == pytest.approx(np.arange(8) / 10, abs=1e-4)
    written(tmp_path / "b", episodes)
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


def test_odd_sides_and_a_jittery_clock_survive(tmp_path):
    pictures = {CAMERA: np.full((1, 15, 31, 3), 99, np.uint8)}
    episode = replace(filmed(0, []), pictures=pictures, timestamps=np.array([0, 0.12, 0.2, 0.33]))
    store, back, _ = written(tmp_path, [episode])
    assert back[0].timestamps == pytest.approx(episode.timestamps)
    assert find_cameras(store, back, ["top"], "here") == {CAMERA: (15, 31)}
    with pytest.raises(InputError, match=f"no video from 'side'.*{CAMERA}"):
        find_cameras(store, back, ["side"], "here")


def test_more_pictures_than_frames_are_refused_before_anything_is_written(tmp_path):
    with pytest.raises(InputError, match="1 to 4 uint8 pictures"):
        written(tmp_path / "new", [filmed(0, [9] * 5)])
    assert not contents(tmp_path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"feeds": "observation.stat"}, f"camera.feeds names .* Did you mean '{STATE}'"),
        ({"relative_to": {"y": f"{ARM}.x"}}, "camera.relative_to names 'y'"),
        ({"relative_to": {"x": f"{STATE}.x"}}, f"Choose from: {ARM}.x"),
        ({"key": ARM}, "is a channel's too"),
        ({"key": "../top"}, "camera.key"),
        ({"frozen": "a" * 64}, "frozen encoder feeds observation.sight"),
    ],
)
def test_a_camera_that_does_not_fit_its_channels_is_refused(change, message):
    plain = FILMED.model_dump()
    with pytest.raises(InputError, match=message):
        validate(Channels, plain | {"camera": plain["camera"] | change}, "flywheel.yaml")
