"""`init --policy`, with a stand-in for LeRobot's Python. test_lerobot.py has the real one."""

import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from robot_flywheel.adapters.lerobot_checkpoint import Checkpoint, model_folder
from robot_flywheel.episodes.lerobot.write import write_lerobot
from robot_flywheel.episodes.opening import open_recording
from robot_flywheel.errors import InputError
from robot_flywheel.operations.lerobot import find_python
from robot_flywheel.state.project import Project
from robot_flywheel.store.local import LocalStore
from tests.external.made_up import CAMERA, CHANNELS, STATE, episode, record
from tests.support import in_process

ANSWERS = f"""#!/bin/sh
[ "$1" = -c ] && exit
read request
echo '{json.dumps({"protocol": 1, "inputs": [STATE], "cameras": [CAMERA]})}'
"""


def program(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return str(path)


@pytest.fixture(autouse=True)
def python(tmp_path, monkeypatch):
    monkeypatch.setenv("LEROBOT_PYTHON", path := program(tmp_path / "env/python", ANSWERS))
    return Path(path)


def checkpoint(folder, shapes=(), renamed=None, action=2, **config):
    shapes = {STATE: [2], "observation.effort": [2], CAMERA: [3, 16, 16]} | dict(shapes)
    features = {
        key: {"type": "VISUAL" if len(shape) == 3 else "STATE", "shape": shape}
        for key, shape in shapes.items()
        if shape
    }
    config = {"type": "act", "input_features": features} | config
    renamer = {"registry_name": "rename_observations_processor", "config": {"rename_map": renamed}}
    files = {
        "config.json": config | {"output_features": {"action": {"shape": [action]}}},
        "policy_preprocessor.json": {"steps": [renamer]},
        "train_config.json": {"steps": 50_000, "dataset": {"repo_id": "ana/shown"}},
    }
    folder.mkdir(parents=True)
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    return folder


@pytest.fixture(scope="module")
def datasets(tmp_path_factory):
    root = tmp_path_factory.mktemp("datasets")
    helped = replace(episode(1, task="Pick"), takeover=np.isin(np.arange(12), (3, 4, 8)))
    failed = replace(episode(2, task="Place"), reported_success=False)
    record(
        root / "monday", [helped, failed, replace(episode(3, task="Pick"), reported_success=True)]
    )
    record(root / "rollout_plain", [episode(4)])
    record(root / "teleop", [episode(5)])
    record(root / "shown", [replace(episode(6), reported_success=False)])
    return root


def test_a_run_and_its_datasets_become_a_project(datasets, tmp_path, python):
    for step in ("000900", "010000"):
        newest = checkpoint(tmp_path / "run/checkpoints" / step / "pretrained_model")
    sources = [word for one in sorted(datasets.iterdir()) for word in ("--from", one)]
    done = in_process("init", tmp_path / "p", *sources, "--policy", tmp_path / "run", "--json")
    assert done.json["policy"]["checkpoint"] == str(newest)
    project = Project(tmp_path / "p")
    assert project.record().deployment.production == "v1"
    outside = project.settings.outside
    assert (outside.cameras, outside.adapter[0]) == ((CAMERA,), str(python))
    assert project.settings.finetune.steps == 10_000
    origins = {
        Path(one["source"]).name: next(
            open_recording(project.folder / one["key"]).episodes()
        ).origin
        for one in done.json["delivered"]
    }
    assert {name: (one.purpose, one.release) for name, one in origins.items()} == {
        "monday": (None, "v1"),
        "rollout_plain": (None, "v1"),
        "teleop": ("demonstration", None),
        "shown": ("demonstration", None),
    }
    for given in (newest, newest.parent, newest.parents[1], newest / "config.json"):
        assert model_folder(given) == newest


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shapes": {STATE: [6]}}, "observation.state has 6 elements, and not 2"),
        ({"action": 7}, "action has 7 elements, and not 2"),
        ({"shapes": {"observation.images.wrist": [3, 16, 16]}}, "camera observation.images.wrist"),
        ({"shapes": {CAMERA: [3, 480, 640]}}, "at 640x480, and not 16x16"),
        ({"type": "other"}, "it takes observation.effort"),
        ({"type": None}, "is no LeRobot checkpoint"),
        ({"input_features": {STATE: 3}}, "is not as LeRobot writes it"),
    ],
)
def test_a_checkpoint_that_does_not_fit_starts_nothing(datasets, tmp_path, options, message):
    given = ("--from", datasets / "teleop", "--policy", checkpoint(tmp_path / "bad", **options))
    assert message in in_process("init", tmp_path / "p", *given, status=2).stderr
    assert not (tmp_path / "p").exists()


def test_ingest_names_a_camera_that_the_policy_takes_and_a_recording_lacks(datasets, tmp_path):
    given = ("--from", datasets / "teleop", "--policy", checkpoint(tmp_path / "model"))
    in_process("init", tmp_path / "p", *given)
    write_lerobot(LocalStore(tmp_path / "blind"), "", CHANNELS, [episode(7)], "Job")
    for dataset, lacks in ((tmp_path / "blind", True), (datasets / "monday", False)):
        said = in_process("ingest", dataset, cwd=tmp_path / "p").stdout
        assert (f"no video from {CAMERA}" in said) == lacks


def test_a_late_failure_leaves_the_folder_as_it_was(datasets, tmp_path, python):
    (folder := tmp_path / "p").mkdir()
    (folder / "notes.txt").write_text("mine")
    model = checkpoint(tmp_path / "model")
    command = ("init", folder, "--from", datasets / "teleop", "--policy", model)
    (model / "broken").symlink_to("absent")
    assert "neither a file" in in_process(*command, status=2).stderr
    (model / "broken").unlink()
    program(python, '#!/bin/sh\n[ "$1" = -c ] || { echo no diffusers >&2; exit 1; }')
    assert "no diffusers" in in_process(*command, status=2).stderr
    assert [one.name for one in folder.iterdir()] == ["notes.txt"]


def test_a_base_models_unused_cameras_are_not_asked_for(tmp_path):
    places = {f"observation.images.camera{number}": [3, 256, 256] for number in (1, 2)}
    shapes = places | {CAMERA: None, "observation.effort": None, STATE: [6]}
    renamed = {CAMERA: "observation.images.camera1"}
    found = Checkpoint(checkpoint(tmp_path / "m", shapes, renamed, type="smolvla", empty_cameras=0))
    assert list(found.cameras) == [CAMERA]
    assert not found.mismatches({STATE: 2, "action": 2}, {CAMERA: (16, 16)})


def test_lerobots_python_is_found_or_asked_for(tmp_path, python, monkeypatch):
    monkeypatch.delenv("LEROBOT_PYTHON")
    monkeypatch.setattr(sys, "executable", program(tmp_path / "own", "#!/bin/sh\necho lerobot"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    with pytest.raises(InputError, match=r"(?s)not on PATH.*-m venv"):
        find_python()
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/lerobot-train").symlink_to(program(python.with_name("lerobot-train"), ""))
    assert find_python() == str(python)
    program(python, "#!/bin/sh\necho accelerate")
    with pytest.raises(InputError, match="cannot train without accelerate"):
        find_python()


def test_inspect_counts_cameras_tasks_successes_and_takeovers(datasets):
    found = in_process("inspect", datasets / "monday", "--json").json
    assert found["cameras"] == {CAMERA: {"height": 16, "width": 16, "episodes": 3}}
    assert found["tasks"] == {"Pick": 2, "Place": 1}
    assert found["successes"] == {"success": 1, "failure": 1, "unknown": 1}
    assert found["takeovers"] == {"count": 2, "episodes": 1, "frames": 3}
    assert f"{CAMERA}: 16x16, in 3 episodes" in in_process("inspect", datasets / "monday").stdout
