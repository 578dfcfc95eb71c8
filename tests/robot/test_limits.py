"""What reaches the motors, from the settings to the recording."""

import io
import json

import numpy as np
import pytest

from robot_flywheel.episodes.recording import find_recordings, read_recording
from robot_flywheel.errors import FlywheelError, InputError
from robot_flywheel.operations.consistency import check_settings
from robot_flywheel.operations.create import create_project, create_with_cell
from robot_flywheel.robot.client import Robot
from robot_flywheel.robot.release import load_release
from robot_flywheel.state.action_limits import action_limits, limits_are_stale
from robot_flywheel.state.lease import hold
from robot_flywheel.state.project import Project
from robot_flywheel.state.publish import publish
from robot_flywheel.store import folders
from robot_flywheel.store.project_file import PROJECT_FILE
from tests.robot.bench import CHANNELS, STATE, delivered, deploy, graph, release
from tests.robot.manual import snippet_with
from tests.robot.test_outages import unmount
from tests.support import edit_settings


def limit(folder, **limits):
    edit_settings(folder, evaluation={"shadow": {"limits": limits}})
    with hold(folder) as lease:
        publish(lease)


@pytest.fixture
def store(tmp_path):
    """Its policy asks for the state plus 1."""
    project = create_project(tmp_path / "project", job="Add.", channels=CHANNELS)
    deploy(project.store, release(1))
    limit(project.folder, dx={"low": -0.1, "high": 40})
    return project.store


def sent(robot, *asked):
    with robot.episode() as live:
        return [float(live.act({STATE: [one - 1]})[0][0]) for one in asked]


def test_actions_stay_within_the_limits_and_the_recording_says_when(store, caplog):
    with Robot(store, "arm") as robot:
        low, inside, high = sent(robot, -9.8, 3, 1e6)
        sent(robot, 5)
    assert -0.1 <= low < -0.0999 and (inside, high) == (3, 40)
    clipped, untouched = delivered(store)
    assert np.ravel(clipped.action).tolist() == [low, 3, 40]
    assert (clipped.origin.clipped_frames, untouched.origin.clipped_frames) == (2, 0)
    assert caplog.text.count("The policy asked for dx = -9.8") == 1
    recording = read_recording(store, *find_recordings(store.list(folders.RECORDINGS)))
    list(recording.episodes())
    (told,) = [one.message for one in recording.findings if one.kind == "clipped"]
    assert "2 of 3 frames" in told


def test_the_shadow_check_is_given_the_policy_without_limits(store):
    policy = load_release(store, "v1").policy()
    policy.reset(np.ones(1, bool))
    assert policy.act({STATE: np.array([[99.0]])}).action == [[100]]


def test_a_step_is_limited_from_what_was_last_sent_even_by_a_person(store):
    limit(store.root, dx={"high": 40, "step": 2})
    with Robot(store, "arm") as robot:
        assert sent(robot, 10, 30, 30, 0) == [10, 12, 14, 12]
        with robot.episode() as live:
            assert live.act({STATE: [0]}, takeover=[50])[0] == [50]
            assert [live.act({STATE: [0]})[0][0] for _ in range(2)] == [40, 38]


def test_the_documented_snippet_limits_as_the_robot_does(store):
    limit(store.root, dx={"low": -0.1, "high": 40, "step": 30})
    exec(snippet_with("def run"), snippet := {})
    asked = -9, 100, 100
    bare = snippet["run"](store.root / "releases/v1", [{STATE: [one - 1]} for one in asked])
    with Robot(store, "arm") as robot:
        assert [float(action[0]) for action in bare] == sent(robot, *asked)


def test_an_external_policys_action_is_limited_too(store):
    deploy(store, release(2, b'{"files": []}', kind="outside", source=lambda _: io.BytesIO()))
    with Robot(store, "arm") as robot, robot.episode() as live:
        assert live.record({STATE: [0]}, [99]) == [40]
        with pytest.raises(InputError, match="finite numbers"):
            live.record({STATE: [0]}, [np.nan])
    assert delivered(store)[0].origin.clipped_frames == 1


def test_what_is_not_a_number_is_never_clipped_into_one(store):
    deploy(store, release(2, graph(np.inf)))
    with Robot(store, "arm") as robot, robot.episode() as live:
        with pytest.raises(FlywheelError, match="Stop the robot"):
            live.act({STATE: [0]})
        with pytest.raises(InputError, match="finite numbers"):
            live.act({STATE: [np.nan]})


def test_limits_follow_the_settings_and_hold_while_the_store_is_away(store):
    with Robot(store, "arm") as robot:
        limit(store.root, dx={"high": 7})
        assert robot.refresh() and sent(robot, 9) == [7]
        limit(store.root, mistyped={"high": 8})
        assert robot.refresh() and sent(robot, 9) == [7]
        (store.root / PROJECT_FILE).write_text("torn")
        deploy(store, release(2))
        assert robot.refresh() and sent(robot, 0, 9) == [1, 7]
    mount = unmount(store)
    with Robot(store, "arm") as robot:
        assert sent(robot, 9) == [7]
        mount()


def test_a_store_with_no_limits_says_so_and_gets_them_from_advance(store, monkeypatch, caplog):
    from robot_flywheel.services import advancing

    monkeypatch.setattr(advancing, "next_step", lambda *_: None)  # as between two cycles
    (store.root / PROJECT_FILE).unlink()
    with Robot(store, "arm") as robot:
        assert sent(robot, 99) == [99] and "no action is limited" in caplog.text
        project = advancing.advance_project(store.root) and Project(store.root)
        assert robot.refresh() and sent(robot, 99) == [40]
    assert not limits_are_stale(project, project.record())


def test_the_tighter_of_the_cells_range_and_the_settings_holds(tmp_path):
    project, _ = create_with_cell(tmp_path, "pick-place")
    published = json.loads(project.store.get(PROJECT_FILE))["action_limits"]
    assert list(published) == list(project.settings.channels.action.names)
    limit(tmp_path, force={"low": -5, "high": 20})
    force = action_limits(Project(tmp_path))["force"]
    assert (force.low, force.high) == (0.3, 20)
    limit(tmp_path, force={"low": 500})
    with pytest.raises(InputError, match="leaves force no value"):
        check_settings(Project(tmp_path), project.record())
