"""Cameras whose pictures are in Parquet files or in a bag."""

import io

import av
import numpy as np
import pyarrow.parquet as pq
import pytest
from PIL import Image

from robot_flywheel.episodes.mapping import TableMapping
from robot_flywheel.episodes.opening import open_recording, store_of
from robot_flywheel.episodes.video import clip, is_filmed, read_frames
from robot_flywheel.errors import InputError
from robot_flywheel.operations.export import export_real
from robot_flywheel.store.local import LocalStore
from tests.episodes.bags import at, flag, header, make, motion, write_folder
from tests.episodes.foreign import DATA, Foreign
from tests.operations.test_export import project_of

WRIST, FRONT = "observation.images.wrist", "observation.images.front"
BAG = TableMapping(
    fps=10, observations={"state": "/arm.position"}, action="/cmd.position", marker="/start.data"
)


def picture(number):
    """Its red gives its number, and its blue is always 0."""
    return np.full((16, 24, 3), (4 * number, 90, 0), np.uint8)


def compressed(pixels, kind="PNG"):
    Image.fromarray(pixels).save(buffer := io.BytesIO(), kind, quality=95)
    return buffer.getvalue()


def numbers(path, episode, camera):
    pictures = np.array(list(read_frames(store_of(path), episode.videos[camera], len(episode))))
    assert pictures.shape[1:] == (16, 24, 3)
    assert pictures[..., 2].max() < 8
    return np.rint(pictures[..., 0].mean(axis=(1, 2)) / 4).astype(int).tolist()


def with_images(folder, wrist=None):
    made = Foreign(folder)
    made.add(FRONT, lambda e, t: {"bytes": compressed(picture(8 * e + t), "JPEG"), "path": "a"})
    made.add(WRIST, wrist or (lambda e, t: {"bytes": compressed(picture(40 - t)), "path": "b"}))
    made.info["features"] |= {
        key: {"dtype": "image", "shape": [16, 24, 3]} for key in (FRONT, WRIST)
    }
    return made


def test_images_in_parquet_are_cameras_all_the_way_to_an_export(tmp_path):
    folder = with_images(tmp_path / "set").write()
    pq.write_table(pq.read_table(file := folder / DATA.format(0)), file, row_group_size=5)
    recording = open_recording(folder)
    _, episode, _ = recording.episodes()
    assert not recording.findings
    assert numbers(folder, episode.part(2, 7), FRONT) == [10, 11, 12, 13, 14]
    assert is_filmed(store_of(folder), episode, WRIST)
    with av.open(io.BytesIO(clip(store_of(folder), episode.videos[WRIST], 8, 10))) as video:
        assert video.streams.video[0].frames == 8
    out = tmp_path / "out"
    done = export_real(project_of(folder, tmp_path / "p"), LocalStore(out), [])
    assert done["cameras"] == [FRONT, WRIST]
    found = numbers(out, list(open_recording(out).episodes())[2], FRONT)
    np.testing.assert_allclose(found, range(16, 24), atol=1)


def test_rows_out_of_order_keep_their_pictures(tmp_path):
    made = with_images(tmp_path)
    made.rows.reverse()
    assert numbers(tmp_path, next(open_recording(made.write()).episodes()), FRONT) == [*range(8)]


@pytest.mark.parametrize("start", ["", "/home/ana/set/", "../"])
def test_a_path_is_followed_only_within_the_dataset(tmp_path, start):
    made = with_images(tmp_path / "set", lambda _, t: {"path": f"{start}images/{t}.png"})
    for t in range(8):
        for place in ("images", "../images"):
            made.path(f"{place}/{t}.png").write_bytes(compressed(picture(t)))
    recording = open_recording(made.write())
    episode = next(recording.episodes())
    if start == "../":
        assert list(episode.videos) == [FRONT]
        assert "outside the dataset" in recording.findings[0].message
        return
    assert numbers(made.folder, episode, WRIST) == [*range(8)]
    made.path("images/7.png").unlink()
    with pytest.raises(InputError, match=r"7\.png does not exist"):
        numbers(made.folder, episode, WRIST)


def raw(t, pixels, encoding):
    padded = np.pad(pixels.reshape(16, -1).view(np.uint8), [(0, 0), (0, 4)])
    fields = 16, 24, encoding, 0, padded.shape[1], padded.ravel()
    return make("sensor_msgs/Image", header(at(t)), *fields)


def filmed_bag(folder, until=4.0, **options):
    """Both cameras run at 4 Hz, and their pictures are logged 0.2 s after they are taken."""
    messages = motion(4) + [(t, "/start", flag(True)) for t in (0, 2)]
    for number, t in enumerate(np.arange(0, until, 0.25).tolist()):
        data = np.frombuffer(compressed(picture(number), "JPEG"), np.uint8)
        small = make(
            "sensor_msgs/CompressedImage", header(at(t)), "rgb8; jpeg compressed bgr8", data
        )
        messages += [
            (t + 0.2, "/front/image_raw/compressed", small),
            (t + 0.2, "/wrist/color/image_raw", raw(t, picture(number)[..., ::-1], "bgr8")),
            (t + 0.2, "/wrist/depth", raw(t, np.ones((16, 24), np.uint16), "16UC1")),
        ]
    return write_folder(folder, messages, **options)


@pytest.mark.parametrize(("storage", "zstd"), [("mcap", ""), ("db3", "file")])
def test_each_frame_of_a_bag_has_the_latest_picture_by_its_stamp(tmp_path, storage, zstd):
    bag = filmed_bag(tmp_path / "bag", cuts=[1, 3], storage=storage, zstd=zstd)
    recording = open_recording(bag, BAG)
    for episode in recording.episodes():
        latest = np.floor(episode.observations["observation.state"][:, 0] * 4 + 1e-4).tolist()
        assert numbers(bag, episode, FRONT) == numbers(bag, episode, WRIST) == latest
        assert numbers(bag, episode.part(15, 20), WRIST) == latest[15:]
    (finding,) = recording.findings
    assert (finding.channel, finding.kind) == ("/wrist/depth", "unread_feature")
    assert "16UC1" in finding.message


def test_a_bags_camera_is_named_or_ignored_and_one_that_stops_is_not_used(tmp_path):
    named = {**BAG.observations, "images.top": "/front/image_raw/compressed"}
    mapping = TableMapping(observations=named, ignore="/wrist/*").over(BAG)
    recording = open_recording(filmed_bag(tmp_path / "bag", until=1.1), mapping)
    assert [list(one.videos) for one in recording.episodes()] == [["observation.images.top"], []]
    assert [(one.episode, one.kind) for one in recording.findings] == [(1, "short_video")]
