import json
from pathlib import Path

import av
import numpy as np
import pandas as pd
import pytest

from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.episodes.episode import Origin
from robot_flywheel.episodes.recording import read_recording
from robot_flywheel.episodes.video import read_frames
from robot_flywheel.errors import InputError
from robot_flywheel.inbox.intake import ingest_recordings
from robot_flywheel.operations.create import create_from
from robot_flywheel.operations.export import export_real, export_simulated
from robot_flywheel.state.lease import hold
from robot_flywheel.store.local import LocalStore
from tests.episodes.foreign import CAMERA, VIDEO, Foreign, shades
from tests.support import flywheel


def project_of(dataset, folder):
    project, _ = create_from(folder, dataset, Origin())
    with hold(project.folder) as lease:
        lease.commit(ingest_recordings(project, lease.record).record)
    return project


def test_a_selection_reads_back_whole_with_its_labels(quick_demo, tmp_path):
    project = quick_demo.demo.project
    where = ["--where", "outcome=Failure", "--where", "conditions.product=can,box"]
    told = flywheel("export", tmp_path, *where, "--json", cwd=project.folder).json
    consensus = ProjectData(project, project.record()).consensus
    failures = {episode for episode, label in consensus.items() if label.outcome == "failure"}
    episodes = list(read_recording(LocalStore(tmp_path), "").episodes())
    assert {episode.id for episode in episodes} == failures
    assert told["episodes"] == told["labelled"] == len(failures)
    labels = json.loads((tmp_path / "labels.json").read_text())["episodes"]
    assert [one["episode"] for one in labels] == [episode.id for episode in episodes]
    assert {"phase", "gripper"} <= {part["track"] for one in labels for part in one["segments"]}
    with pytest.raises(InputError, match="not empty"):
        export_real(project, LocalStore(tmp_path), [])


@pytest.mark.parametrize(
    ("where", "message"),
    [("robots=arm-1", "Did you mean 'robot'"), ("robot=arm1", "Did you mean 'arm-1'")],
)
def test_a_mistyped_selection_writes_nothing(quick_demo, tmp_path, where, message):
    with pytest.raises(InputError, match=message):
        export_real(quick_demo.demo.project, LocalStore(tmp_path), [where])
    assert not list(tmp_path.iterdir())


def test_simulated_episodes_carry_the_projects_taxonomy(quick_demo, tmp_path):
    export_simulated(quick_demo.demo.project, LocalStore(tmp_path), 5)
    labels = json.loads((tmp_path / "labels.json").read_text())
    for episode in labels["episodes"]:
        phases = [one["label"] for one in episode["segments"] if one["track"] == "phase"]
        assert list(dict.fromkeys(phases)) == list(labels["taxonomy"]["phases"])


def test_video_goes_along_and_episodes_without_it_are_set_apart(data, tmp_path):
    project = project_of(data / "lerobot/dobot-cr5-v2.1", tmp_path / "p")
    assert project.settings.job == "put the banana on the plate"
    catalogue, camera = ProjectData(project, project.record()).catalogue, "observation.images.top"
    filmed, unfilmed = catalogue.table.index[[1, 9]]

    both = export_real(project, LocalStore(tmp_path / "both"), [f"episode={filmed},{unfilmed}"])
    (other,) = both["others"]
    assert (both["cameras"], other["cameras"], len(both["warnings"])) == ([camera], [], 1)
    for dataset, episode in ((both["dataset"], filmed), (other["dataset"], unfilmed)):
        (copy,) = read_recording(LocalStore(Path(dataset)), "").episodes()
        assert np.array_equal(copy.action, catalogue.episodes([episode])[0].action)
    target = LocalStore(tmp_path / "one")
    assert export_real(project, target, [f"episode={filmed}"])["cameras"] == [camera]
    (copy,), (original,) = read_recording(target, "").episodes(), catalogue.episodes([filmed])
    assert np.allclose(copy.timestamps, original.timestamps - original.timestamps[0])
    written = pd.read_parquet(tmp_path / "one/data/chunk-000/file-000.parquet")
    assert np.allclose(written["timestamp"], np.arange(len(copy)) / 10)  # the original's drift
    theirs = np.array(list(read_frames(project.store, original.videos[camera], 30)), float)
    ours = np.array(list(read_frames(target, copy.videos[camera], 30)), float)
    assert np.abs(ours - theirs).mean() < 3


def test_each_episode_keeps_its_task_and_its_own_pictures(tmp_path):
    texts = ["left, then up", "right", "left"]
    made = Foreign(tmp_path / "set").add("task_index", lambda episode, _: episode)
    made.table("meta/tasks.parquet", [{"task_index": i, "task": texts[i]} for i in range(3)])
    made.film(0, [*range(14), *range(16, 24)])
    made.point([(0, 0, 0.8), (0, 0.8, 1.4), (0, 1.4, 2.2)])
    out, project = tmp_path / "out", project_of(made.write(), tmp_path / "p")
    export_real(project, LocalStore(out), ["task=Right,left, then up"])
    rows = pd.read_parquet(out / "data/chunk-000/file-000.parquet")
    names = pd.read_parquet(out / "meta/tasks.parquet").index[rows["task_index"]]
    assert names.tolist() == [texts[0]] * 8 + [texts[1]] * 8
    _, short = read_recording(LocalStore(out), "").episodes()
    assert shades(out, short) == [8, 9, 10, 11, 12, 13, 13, 13]


@pytest.mark.parametrize(
    ("options", "copied"),
    [
        ({"g": "4", "bf": "0"}, True),
        ({"g": "5", "bf": "0"}, False),  # a copy would hold frames of the episode before
        ({"x264-params": "b-adapt=0"}, False),
    ],
)
def test_video_is_copied_where_that_gives_the_same_frames(tmp_path, options, copied):
    made, out = Foreign(tmp_path / "set"), tmp_path / "out"
    made.info["features"][CAMERA] = {"dtype": "video", "shape": [16, 16, 3]}
    grain = np.random.default_rng(0).integers(20, size=(16, 16, 1), dtype=np.uint8).repeat(3, 2)
    with av.open(made.path(VIDEO.format(CAMERA, 0)), "w") as container:
        stream = container.add_stream("libx264", 10, options | {"sc_threshold": "0"})
        stream.width = stream.height = 16
        for number in range(24):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(grain + 9 * number)))
        container.mux(stream.encode())
    made.point([(0, 0, 0.8), (0, 0.8, 1.6), (0, 1.6, 2.4)])
    export_real(project_of(made.write(), tmp_path / "p"), LocalStore(out), [])

    def pictures(store):
        episodes = read_recording(store, "").episodes()
        return np.array([list(read_frames(store, one.videos[CAMERA], 8)) for one in episodes], int)

    theirs, ours = pictures(LocalStore(made.folder)), pictures(LocalStore(out))
    assert np.array_equal(theirs, ours) == copied
    np.testing.assert_allclose(ours.mean(axis=(2, 3, 4)), theirs.mean(axis=(2, 3, 4)), atol=3)


def test_an_action_in_several_features_is_exported_as_one(tmp_path):
    made = Foreign(tmp_path / "set").add("action.arm", lambda e, t: [1.0 * e, 1.0 * t])
    made.add("action.gripper", lambda _, t: 0.5 * (t > 3))
    made.info["features"]["action.arm"] = {"dtype": "float32", "shape": [2], "names": ["x", "y"]}
    for row in made.rows:
        del row["action"]
    export_real(project_of(made.write(), tmp_path / "p"), LocalStore(tmp_path / "out"), [])
    features = json.loads((tmp_path / "out/meta/info.json").read_text())["features"]
    assert features["action"]["names"] == ["x", "y", "gripper_0"]
    written = pd.read_parquet(tmp_path / "out/data/chunk-000/file-000.parquet")["action"]
    assert np.vstack(written).tolist() == [
        [*r["action.arm"], r["action.gripper"]] for r in made.rows
    ]


@pytest.mark.parametrize(("pixel_format", "codec"), [("gray12le", "hevc"), ("gray16le", "ffv1")])
def test_depth_keeps_every_value_and_its_scale(tmp_path, pixel_format, codec):
    made, camera = Foreign(tmp_path / "set"), "observation.images.depth"
    codes = np.random.default_rng(0).integers(4096, size=(24, 32, 32), dtype=np.uint16)
    scale = {"video.depth_min": 0, "video.depth_max": 2, "video.use_log": False, "depth_unit": "m"}
    made.film_depth(camera, codes, scale, pixel_format)
    out = tmp_path / "out"
    export_real(project_of(made.write(), tmp_path / "p"), LocalStore(out), [])
    with av.open(out / f"videos/{camera}/chunk-000/file-001.mp4") as video:
        assert np.array_equal([one.to_ndarray() for one in video.decode(video=0)], codes[8:16])
    feature = json.loads((out / "meta/info.json").read_text())["features"][camera]
    assert feature["shape"] == [32, 32, 1]
    assert feature["info"].items() >= (scale | {"is_depth_map": True, "video.codec": codec}).items()
    if codec == "hevc":
        mean = json.loads((out / "meta/stats.json").read_text())[camera]["mean"]
        np.testing.assert_allclose(mean, [[[2 * codes[::8, ::8, ::8].mean() / 4095]]], rtol=1e-5)


def test_the_inbox_says_what_it_could_not_use(tmp_path):
    made = Foreign(tmp_path / "set").add("grip", lambda *_: 0.5)
    project, _ = create_from(tmp_path / "p", made.write(), Origin(purpose="correction"))
    summary = ingest_recordings(project, project.record()).summary
    assert "grip is float32 [1], which is not read" in summary
    assert "No frame of the 3 corrections is marked as a takeover" in summary
