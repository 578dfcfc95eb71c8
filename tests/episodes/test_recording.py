import json
import shutil
from collections import Counter

import numpy as np
import pandas as pd
import pytest

from robot_flywheel.episodes.channels import Channel
from robot_flywheel.episodes.integrity import NotReady
from robot_flywheel.episodes.lerobot.write import write_lerobot
from robot_flywheel.episodes.recording import find_recordings, read_recording
from robot_flywheel.errors import InputError
from robot_flywheel.store.base import Entry
from robot_flywheel.store.local import LocalStore
from tests.episodes.made_up import CHANNELS, assert_same, episode

DATA = "data/chunk-000/file-000.parquet"
EPISODES = [episode(index) for index in range(3)]


@pytest.fixture
def folder(tmp_path):
    write_lerobot(LocalStore(tmp_path / "set"), "", CHANNELS, EPISODES, "pick")
    return tmp_path / "set"


def read(folder):
    recording = read_recording(LocalStore(folder), "")
    return list(recording.episodes()), recording


def kinds(recording):
    return [(f.episode, f.kind, f.damaging) for f in recording.findings]


def edit_info(folder, change):
    info = json.loads((folder / "meta/info.json").read_text())
    change(info)
    (folder / "meta/info.json").write_text(json.dumps(info))


def edit_frames(folder, change):
    change(pd.read_parquet(folder / DATA)).to_parquet(folder / DATA, index=False)


@pytest.mark.parametrize(
    ("name", "count", "frames", "findings"),
    [
        (
            "dobot-cr5-v2.1",
            81,
            18_039,
            {"uneven_timestamps": 71, "dropped_frames": 15, "missing_video": 1},
        ),
        ("koch-screwdriver-v2.1", 5, 1_217, {"missing_video": 3}),
        ("shared-video-v3.0", 6, 1_782, {"never_moves": 6}),
        ("written-by-lerobot-v3.0", 2, 20, {}),
    ],
)
def test_real_datasets_read_as_pandas_reads_them(data, name, count, frames, findings):
    episodes, recording = read(data / "lerobot" / name)
    assert (len(episodes), sum(map(len, episodes))) == (count, frames)
    assert Counter(finding.kind for finding in recording.findings) == findings
    assert all(e.reported_success is None and not e.takeover.any() for e in episodes)
    table = pd.concat(map(pd.read_parquet, (data / "lerobot" / name).glob("data/*/*.parquet")))
    for e in episodes:
        own = table[table["episode_index"] == e.index]
        np.testing.assert_equal(e.action, np.stack(own["action"]))
        np.testing.assert_equal(
            e.observations["observation.state"], np.stack(own["observation.state"])
        )


def test_video_is_found_by_reference(data):
    store = LocalStore(data / "lerobot")
    shared = list(read_recording(store, "shared-video-v3.0").episodes())
    refs = [e.videos["observation.images.wrist"] for e in shared]
    assert [ref.first_frame for ref in refs[:3]] == [0, 383, 769]
    assert refs[0].key in {entry.key for entry in store.list()}
    dobot = read_recording(store, "dobot-cr5-v2.1").episodes()
    assert [e.index for e in dobot if e.videos] == [0, 1, 2, 3]


def test_metadata_alone_is_not_ready(data):
    with pytest.raises(NotReady, match=r"episode_000000\.parquet is absent"):
        read(data / "lerobot/reachy2-meta-only-v2.0")


def test_a_corrupt_file_costs_only_its_own_episode(data, tmp_path):
    source = data / "lerobot/koch-screwdriver-v2.1"
    copy = shutil.copytree(source, tmp_path / "koch", copy_function=shutil.copyfile)
    (copy / "data/chunk-000/episode_000002.parquet").write_bytes(b"PAR1 not a table PAR1")
    episodes, recording = read(copy)
    assert [e.index for e in episodes] == [0, 1, 3, 4]
    assert (2, "unreadable", True) in kinds(recording)


@pytest.mark.parametrize("keep", [None, 0, 2, 200])
@pytest.mark.parametrize("name", [DATA, "meta/episodes/chunk-000/file-000.parquet"])
def test_a_half_copied_recording_is_not_ready(folder, name, keep):
    file = folder / name
    file.unlink() if keep is None else file.write_bytes(file.read_bytes()[:keep])
    with pytest.raises(NotReady, match="incomplete"):
        read_recording(LocalStore(folder), "")


def test_damaged_episodes_are_set_aside_and_the_rest_go_on(tmp_path):
    episodes = [episode(0), episode(1), episode(2, frames=0), episode(3)]
    episodes[1].action[4, 0] = np.nan
    episodes[3].timestamps[3:] += 1
    write_lerobot(LocalStore(tmp_path), "", CHANNELS, episodes, "pick")
    edit_info(tmp_path, lambda info: info.update(total_frames=99))
    found, recording = read(tmp_path)
    assert [e.index for e in found] == [e.index for e in recording.episodes()] == [0, 3]
    assert kinds(recording) == [
        (1, "nan", True),
        (2, "empty", True),
        (3, "uneven_timestamps", False),
        (3, "time_gap", False),
        (None, "wrong_total", False),
    ]


def test_other_column_names_shuffled_rows_and_strays(folder):
    renames = {"action": "actions", "observation.state": "state"}
    edit_frames(
        folder,
        lambda table: (
            table.rename(columns=renames)
            .drop(columns=["index", "task_index", "timestamp"])
            .sample(frac=1, random_state=0)
        ),
    )
    edit_info(
        folder,
        lambda info: info.update(
            features={renames.get(k, k): v for k, v in info["features"].items()},
            data_path="./frames/{file_index}.parquet",
        ),
    )
    (folder / "frames").mkdir()
    (folder / DATA).rename(folder / "frames/0.parquet")
    (folder / "meta/episodes/chunk-000/._file-000.parquet").write_bytes(b"stray")
    found, recording = read(folder)
    assert_same(found, EPISODES, "pick")
    assert (recording.channels, recording.findings) == (CHANNELS, [])


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ({"arm": ["a", "b"], "hand": ["c"]}, ("a", "b", "c")),
        ({"c": 2, "a": 0, "b": 1}, ("a", "b", "c")),
        (None, ("action_0", "action_1", "action_2")),
        (["actions"], ("action_0", "action_1", "action_2")),
    ],
)
def test_names_in_each_form(folder, names, expected):
    edit_info(folder, lambda info: info["features"]["action"].update(names=names))
    assert read(folder)[1].channels.action.names == expected


def test_a_numeric_intervention_column_marks_takeovers(folder):
    column = {"complementary_info.is_intervention": [0.0, 1.0] * 9}
    edit_frames(folder, lambda table: table.drop(columns="intervention").assign(**column))
    assert read(folder)[0][0].takeover.tolist() == [False, True] * 3


def test_a_shape_that_the_rows_contradict_is_not_read(folder):
    edit_info(folder, lambda info: info["features"]["action"].update(shape=[2]))
    found, recording = read(folder)
    assert found == []
    assert "action has 3 values a frame, where 2 are declared" in recording.findings[0].message


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"data_path": "../beside/{file_index}.parquet"}, "outside the dataset"),
        ({"data_path": "data/../../beside.parquet"}, "outside the dataset"),
        ({"data_path": "data/{shard}.parquet"}, "uses shard"),
        ({"codebase_version": "v1.6"}, "v1.6.*v2.0, v2.1, v3.0"),
        ({"fps": 0}, "fps"),
        ({"features": {}}, "no numeric feature called action"),
    ],
)
def test_bad_metadata_is_refused_by_name(folder, change, message):
    edit_info(folder, lambda info: info.update(change))
    with pytest.raises(InputError, match=message) as caught:
        read_recording(LocalStore(folder.parent), folder.name)
    assert not isinstance(caught.value, NotReady)


def test_recordings_are_found_at_any_depth():
    keys = ["a/meta/info.json", "a/data/x", "ab/x", "b/c/meta/info.json", ".tmp/meta/info.json"]
    found = find_recordings([Entry(key, 1, "") for key in keys])
    assert {root: [e.key for e in files] for root, files in found.items()} == {
        "a": keys[:2],
        "b/c": keys[3:4],
    }
    assert list(find_recordings([Entry("meta/info.json", 1, "")])) == [""]


def observing(**changes):
    changed = {f"observation.{key}": channel for key, channel in changes.items()}
    return {"observations": CHANNELS.observations | changed}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"fps": 30}, "30 Hz.*10 Hz"),
        ({"observations": {"observation.z": CHANNELS.action}}, "observation.z.*observation.state"),
        (observing(state=Channel.of(yaw="rad", x="m")), r"\[yaw, x\] in that order.*\[x, yaw\]"),
        (observing(state=Channel.of(x="mm", yaw="rad")), r"\[mm, rad\].*\[m, rad\]"),
    ],
)
def test_a_mismatch_of_channels_names_both_sides(change, message):
    harmless = observing(state=Channel(names=("x", "yaw")), extra=Channel.of(t="K"))
    CHANNELS.require(CHANNELS.model_copy(update=harmless), "here")
    with pytest.raises(InputError, match=f"here.*{message}"):
        CHANNELS.require(CHANNELS.model_copy(update=change), "here")
