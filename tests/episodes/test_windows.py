"""Each frame gets its own picture, whatever the camera or a merging tool did."""

import json

import pytest

from robot_flywheel.episodes.channels import Camera
from robot_flywheel.episodes.episode import VideoRef
from robot_flywheel.episodes.opening import open_recording
from robot_flywheel.episodes.video import first_pictures
from robot_flywheel.errors import InputError
from robot_flywheel.store.local import LocalStore
from tests.episodes.foreign import CAMERA, Foreign, shades

IN_ORDER = [list(range(8)), list(range(8, 16)), list(range(16, 24))]
WINDOWS = [(0, 0, 0.8), (0, 0.8, 1.6), (0, 1.6, 2.4)]


@pytest.fixture
def made(tmp_path):
    return Foreign(tmp_path)


def shown(made, *file_of):
    return [shades(made.folder, episode) for episode in made.read(*file_of)]


@pytest.mark.parametrize("stop", [1.4, 1.6])
def test_a_short_window_holds_its_last_picture_and_takes_none_from_the_next(made, stop):
    made.film(0, [*range(14), *range(16, 24)])
    made.point([(0, 0, 0.8), (0, 0.8, stop), (0, 1.4, 2.2)])
    assert shown(made) == [IN_ORDER[0], [8, 9, 10, 11, 12, 13, 13, 13], IN_ORDER[2]]
    (message,) = made.findings.pop("short_video")
    assert "Episode 1 has 8 frames" in message and "has 6 readable" in message
    assert not made.findings


def test_pictures_dropped_from_the_middle_leave_the_others_at_their_times(made):
    kept = [tick for tick in range(24) if tick not in (10, 11, 12)]
    made.film(0, kept, ticks=kept)
    made.point(WINDOWS)
    assert shown(made) == [IN_ORDER[0], [8, 9, 9, 9, 9, 13, 14, 15], IN_ORDER[2]]
    episodes = made.read()
    part = episodes[1].part(3, 7)
    stored = VideoRef(*json.loads(json.dumps(part.videos[CAMERA])))
    assert shades(made.folder, part) == [9, 9, 13, 14] and stored == part.videos[CAMERA]
    camera = Camera(key=CAMERA, height=16, width=16, feeds="x")
    firsts, _ = first_pictures(LocalStore(made.folder), episodes, camera)
    assert [round(one.mean() / 5) for one in firsts] == [0, 8, 16]


@pytest.mark.parametrize(
    ("rate", "second"), [(20, range(16, 32, 2)), (5, [4, 4, 5, 5, 6, 6, 7, 7])]
)
def test_a_camera_at_another_rate_is_read_by_time(made, rate, second):
    made.film(0, range(round(2.4 * rate)), rate)
    made.point(WINDOWS)
    assert shown(made)[1] == list(second)
    assert not made.findings


@pytest.mark.parametrize("offset", [0, 0.5])
def test_a_video_whose_clock_starts_late_is_read_however_the_windows_count(made, offset):
    made.film(0, range(24), ticks=range(5, 29))
    made.point([(0, start + offset, stop + offset) for _, start, stop in WINDOWS])
    assert (shown(made), made.findings) == (IN_ORDER, {})


def test_rows_that_were_dropped_skip_their_pictures(made):
    made.film(0, range(24))
    made.point(WINDOWS)
    del made.rows[10:12]
    made.listing[1]["length"] = 6
    assert shown(made)[1] == [8, 9, 12, 13, 14, 15]


@pytest.mark.parametrize(("pictures", "rate"), [(8, 10), (9, 10), (8, 30)])
def test_timestamps_that_drift_do_not_move_the_pictures(tmp_path, pictures, rate):
    made = Foreign(tmp_path, episodes=1).add("timestamp", lambda _, frame: frame * 0.14)
    made.film(0, range(pictures), rate, name=f"videos/chunk-000/{CAMERA}/0.mp4")
    assert shown(made, made.as_version_2()) == IN_ORDER[:1]


def test_the_dobots_pictures_go_by_frame(data):
    episodes = open_recording(data / "lerobot/dobot-cr5-v2.1").episodes()
    refs = [ref for one in episodes for ref in one.videos.values()]
    assert [(ref.first_frame, ref.times) for ref in refs] == [(0, None)] * 4


def test_an_episode_that_was_hardly_filmed_is_not_given_a_frozen_picture(made):
    made.film(0, [*range(10), *range(16, 24)])
    made.point([(0, 0, 0.8), (0, 0.8, 1), (0, 1, 1.8)])
    with pytest.raises(InputError, match="it has 2 frames, and the episode has 8"):
        shown(made)


@pytest.mark.parametrize(
    "windows",
    [
        [(1, 0, 0.8), (1, 0.8, 1.6), (1, 1.6, 2.4)],
        [(0, 0, 0.8), (1, 0, 0.8), (1, 1.6, 2.4)],
        [(0, 0, 0.8), (0, 0, 0.8), (1, 0, 0.8)],
        [(0, 0, 0.8), (2, 0, 0.8), (2, 0.8, 1.6)],
    ],
)
def test_stale_pointers_give_way_to_videos_that_add_up(made, windows):
    made.film(0, range(8))
    made.film(1, range(8, 24))
    made.point(windows)
    assert shown(made) == IN_ORDER
    assert list(made.findings) == ["stale_pointer"]


@pytest.mark.parametrize("lost", [("_timestamp",), ("_timestamp", "file_index")])
def test_pointers_that_were_never_written_are_worked_out_too(made, lost):
    made.film(0, range(16))
    made.film(1, range(16, 24))
    made.point([(0, 0, 0), (0, 0, 0), (1, 0, 0)])
    made.listing = [{k: v for k, v in row.items() if not k.endswith(lost)} for row in made.listing]
    assert shown(made) == IN_ORDER


def test_stale_pointers_that_cannot_be_mended_show_nothing(made):
    made.film(0, range(9))
    made.film(1, range(8, 24))
    made.point([(1, 0, 0.8), (1, 0.8, 1.6), (1, 1.6, 2.4)])
    for episode in made.read():
        with pytest.raises(InputError, match="it has 0 frames"):
            shades(made.folder, episode)
    assert "file-000.mp4 belongs to no episode" in made.findings["stale_pointer"][0]


def test_a_spare_video_is_named_and_changes_nothing(made):
    made.film(0, range(24))
    made.film(1, range(8))
    made.point(WINDOWS)
    assert (shown(made), list(made.findings)) == (IN_ORDER, ["unused_video"])
