"""A store's place comes to hold another project, and the robot keeps its folder."""

import shutil

import pytest

from robot_flywheel.episodes.recording import find_recordings, read_recording
from robot_flywheel.errors import InputError
from robot_flywheel.operations.create import create_project
from robot_flywheel.robot.client import Robot
from robot_flywheel.store.local import LocalStore
from robot_flywheel.store.project_file import PROJECT_FILE
from tests.robot.bench import CHANNELS, STATE, deploy, graph, ran, release, states


def started(folder, offset=None):
    """A project whose v1, if it has one, adds `offset`."""
    store = create_project(folder, job="Add.", channels=CHANNELS).store
    if offset:
        deploy(store, release(1, graph(offset)))
    return store


@pytest.mark.parametrize("had_id", [True, False])
def test_nothing_of_a_dead_project_is_run_delivered_or_lost(tmp_path, caplog, had_id):
    store = started(folder := tmp_path / "line", 10)
    if not had_id:
        (folder / PROJECT_FILE).unlink()
    with Robot(store, "arm") as robot:
        assert ran(robot, 1, release="v1") == 10
        shutil.rmtree(folder)
    started(folder)
    with Robot(store, "arm") as robot:
        with pytest.raises(InputError, match="names no production release"):
            ran(robot)
        deploy(store, release(1, graph(20)))
        assert ran(robot, 2) == ran(robot, 3, release="v1") == 20
    assert states(store) == [2, 3]
    kept = LocalStore(robot.folder / "undelivered")
    (episode,) = read_recording(kept, *find_recordings(kept.list())).episodes()
    assert episode.observations[STATE] == [1] and str(kept.root) in caplog.text
    shutil.rmtree(folder)
    with Robot(store, "arm") as robot:  # with no store, it runs the later project's
        assert ran(robot) == 20


def test_a_running_robot_changes_project_and_back_with_the_same_weights_in_both(tmp_path):
    store = started(folder := tmp_path / "line", 10)
    with Robot(store, "arm") as robot:
        with robot.episode() as live:
            live.act({STATE: [1]})
            first = folder.rename(tmp_path / "first")
            started(folder, 10)
        assert robot.refresh()
        ran(robot, 2)
        assert robot.flush() and states(store) == [2]
        shutil.rmtree(folder)
        first.rename(folder)
        assert robot.refresh()
        ran(robot, 3)
    assert states(store) == [1, 3]


@pytest.mark.parametrize("had_id", [True, False])
def test_a_project_that_moves_or_gains_its_id_is_the_same_project(tmp_path, had_id):
    store = started(folder := tmp_path / "line", 10)
    project_file = store.get(PROJECT_FILE)
    if not had_id:
        (folder / PROJECT_FILE).unlink()
    with Robot(store, "arm", folder=tmp_path / "robot") as robot:
        moved = LocalStore(folder.rename(tmp_path / "moved"))
        assert not robot.refresh() and ran(robot, 1) == 10
        (folder / "releases").mkdir(parents=True)  # a copy back has begun
        shutil.copy(moved.root / "releases/current.json", folder / "releases")
        robot.refresh()
        assert ran(robot, 2) == 10
        shutil.rmtree(folder)
    moved.put(PROJECT_FILE, project_file)
    with Robot(moved, "arm", folder=tmp_path / "robot") as robot:
        assert ran(robot, 3) == 10
    assert states(moved) == [1, 2, 3]
