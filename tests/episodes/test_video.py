import io
from itertools import islice

import av
import numpy as np
import pytest

from robot_flywheel.episodes.episode import VideoRef
from robot_flywheel.episodes.video import clip, read_frames
from robot_flywheel.errors import InputError
from robot_flywheel.store.local import LocalStore

DOBOT = "lerobot/dobot-cr5-v2.1/videos/chunk-000/observation.images.top/episode_000001.mp4"
SHARED = "lerobot/shared-video-v3.0/videos/observation.images.wrist/chunk-000/file-000.mp4"


@pytest.mark.parametrize(("key", "first"), [(DOBOT, 0), (DOBOT, 37), (SHARED, 301)])
def test_seeking_gives_the_frames_that_decoding_from_the_start_does(data, key, first):
    with av.open(data / key) as container:
        frames = islice(container.decode(video=0), first, first + 3)
        expected = [frame.to_ndarray(format="rgb24") for frame in frames]
    assert np.array_equal(list(read_frames(LocalStore(data), VideoRef(key, first), 3)), expected)


def test_a_clip_starts_at_zero_and_shows_the_episodes_frames(data):
    store, ref = LocalStore(data), VideoRef(DOBOT, 60)
    made = clip(store, ref, 5, fps=12.5)
    with av.open(io.BytesIO(made)) as container:
        assert container.streams.video[0].codec_context.name == "h264"
        assert container.duration == 400_000
        frames = list(container.decode(video=0))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(5) / 12.5)
    originals = np.array(list(read_frames(store, ref, 5)), np.int16)
    size = {"height": originals.shape[1], "width": originals.shape[2]}
    for number, frame in enumerate(frames):
        errors = np.abs(originals - frame.to_ndarray(format="rgb24", **size)).mean(axis=(1, 2, 3))
        assert errors.argmin() == number
    assert made == clip(store, ref, 5, fps=12.5)


@pytest.mark.parametrize(
    ("ref", "message"),
    [
        (VideoRef(SHARED, 1780), "too short: from frame 1780 it has 2 frames"),
        (VideoRef(SHARED, 9000), "too short"),
        (VideoRef("lerobot/absent.mp4", 0), "is missing"),
        (VideoRef("ur3/dataset.xlsx", 0), "cannot be read as a video"),
    ],
)
def test_a_video_that_cannot_serve_is_named(data, ref, message):
    with pytest.raises(InputError, match=message):
        clip(LocalStore(data), ref, 5, fps=30)


def test_a_playlist_cannot_bring_in_another_file(data, tmp_path, monkeypatch):
    (tmp_path / "other.mp4").write_bytes((data / DOBOT).read_bytes())
    monkeypatch.chdir(tmp_path)
    store = LocalStore(tmp_path / "dataset")
    store.put("a.mp4", b"ffconcat version 1.0\nfile other.mp4\n")
    with pytest.raises(InputError, match="cannot be read as a video"):
        next(read_frames(store, VideoRef("a.mp4", 0), 1))
