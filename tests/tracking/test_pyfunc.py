import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
from onnx import parser

from robot_flywheel.errors import FlywheelError, InputError
from robot_flywheel.robot.client import Robot
from robot_flywheel.store.local import LocalStore
from robot_flywheel.store.project_file import PROJECT_FILE, Bounds, ProjectFile
from robot_flywheel.tracking.pyfunc import model_files
from tests.robot.bench import STATE, deploy, release
from tests.robot.cameras import ARM, CAMERA, FILMED, grey, seeing, triggered

SUMMING = f"""<ir_version: 8, opset_import: ["": 17]>
step (float[B, 1] memory, bool[B] fresh, float[B] real, float[B, 1] "{STATE}")
  => (float[B, 1] action, float[B] confidence, float[B, 1] next_memory) {{
    zero = Constant<value_float = 0.0>()
    past = Where(fresh, zero, memory)
    next_memory = Add(past, "{STATE}")
    action = Mul(next_memory, real)
    confidence = Identity(real)
}}"""
"""Its action is the sum of the episode's states, and 0 unless it is told that it is real."""


def summing(**given):
    return release(1, parser.parse_model(SUMMING).SerializeToString(), **given)


def loaded(made, folder, **limits):
    project = ProjectFile(id="made-up", action_limits=limits)
    LocalStore(folder).put(PROJECT_FILE, project.model_dump_json().encode())
    deploy(LocalStore(folder), made)
    for name, data in model_files(made.manifest, project).items():
        (folder / "releases/v1" / name).write_bytes(data)
    return mlflow.pyfunc.load_model(folder / "releases/v1")


def on_a_robot(folder, data):
    with Robot(folder, "arm") as robot, robot.episode() as live:
        steps = [dict(zip(data, row, strict=True)) for row in zip(*data.values(), strict=True)]
        return [live.act(step)[0].item() for step in steps]


def actions(model, data, **params):
    return model.predict(data, params or None)["action"].ravel().tolist()


def test_an_episode_gives_the_robots_actions_whole_or_step_by_step(tmp_path):
    model, data = loaded(summing(), tmp_path), {STATE: np.array([[1.0], [2.0], [4.0]])}
    assert [actions(model, {STATE: row})[0] for row in data[STATE]] == [1, 3, 7]
    assert actions(model, data) == actions(model, data) == on_a_robot(tmp_path, data) == [1, 3, 7]
    assert actions(model, data, reset=False) == [8, 10, 14]
    assert actions(model, {STATE: [[5]]}, reset=True) == [5]


def test_actions_keep_the_robots_limits(tmp_path):
    model = loaded(summing(), tmp_path, dx=Bounds(low=0.5, high=4, step=2))
    data = {STATE: np.array([[-1.0], [9.0], [0.0], [-8.0]])}
    assert actions(model, data) == on_a_robot(tmp_path, data) == [0.5, 2.5, 4, 2]
    assert actions(model, {STATE: [[9]]}, reset=True) == [4]


def test_a_table_of_several_episodes(tmp_path):
    table = pd.DataFrame({STATE: list(np.ones((5, 1))), "episode_index": [3, 3, 3, 4, 4]})
    model = loaded(summing(), tmp_path)
    assert actions(model, table) == [1, 2, 3, 1, 2]
    assert [actions(model, table[row : row + 1])[0] for row in range(5)] == [1, 2, 3, 1, 2]


@pytest.mark.parametrize(("channels", "right"), [(FILMED, [11, 20]), (triggered(), [11, 10])])
def test_a_release_with_a_camera_takes_its_frames(tmp_path, channels, right):
    data = {CAMERA: np.array([grey(10), grey(20)]), ARM: np.array([[0], [1]])}
    model = loaded(seeing(1, channels=channels), tmp_path)
    assert actions(model, data) == on_a_robot(tmp_path, data) == right


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ({"state": [[1]]}, "is missing"),
        (np.ones((2, 1)), "is missing"),
        ({STATE: [[1, 2]]}, r"has shape \(1, 2\)"),
        ({STATE: [["a"]]}, "not an array of numbers"),
        ({STATE: [[np.nan]]}, "finite numbers"),
        ({STATE: [[1]], "episode_index": [0, 0]}, "a row for every step"),
    ],
)
def test_bad_input_is_named(tmp_path, data, cause):
    with pytest.raises(InputError, match=cause):
        loaded(summing(), tmp_path).predict(data)


def test_changed_weights_are_refused(tmp_path):
    loaded(summing(), tmp_path)
    (tmp_path / "releases/v1/policy.onnx").write_bytes(release(2).weights)
    with pytest.raises(FlywheelError, match="digest differs"):
        mlflow.pyfunc.load_model(tmp_path / "releases/v1")
