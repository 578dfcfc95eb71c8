"""Releases, and robots' own folders, as the release left them."""

import numpy as np
import pytest

from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.episodes.recording import find_recordings, read_recording
from robot_flywheel.episodes.video import read_frames
from robot_flywheel.inbox.intake import ingest_recordings
from robot_flywheel.robot.client import Robot
from robot_flywheel.state.lease import hold
from robot_flywheel.state.project import Project
from robot_flywheel.state.publish import publish
from tests.released import facts
from tests.support import edit_settings


def same(actions):
    """To within what processors differ by."""
    return pytest.approx(np.array(actions), rel=1e-4, abs=1e-4)


def acted(robot, channels, version=None):
    with robot.episode(version) as live:
        steps = [live.act(seen) for seen in facts.observations(channels)]
    return np.array([[*action, confidence] for action, confidence in steps])


@pytest.mark.parametrize("name", ["promoted", "cell", "external", "camera"])
def test_each_release_gives_the_same_actions(released):
    for version, actions in released.said["actions"].items():
        assert np.array(facts.actions_of(released.folder, version)) == same(actions)


@pytest.mark.parametrize("name", ["promoted", "cell", "camera"])
def test_a_robot_gives_them_too(released):
    channels = Project(released.folder).settings.channels
    with Robot(released.folder, "arm-3") as robot:
        for version, actions in released.said["actions"].items():
            assert acted(robot, channels, version) == same(actions)


@pytest.mark.parametrize("name", ["promoted"])
def test_a_declared_limit_holds_for_an_earlier_release(released):
    actions = np.array(released.said["actions"]["v2"])
    high = float(np.median(actions[:, 0]))
    edit_settings(released.folder, evaluation={"shadow": {"limits": {"a": {"high": high}}}})
    with hold(released.folder) as lease:
        publish(lease)
    with Robot(released.folder, "arm-3") as robot:
        limited = acted(robot, lease.project.settings.channels)
    assert limited == same(np.minimum(actions, [high, np.inf, np.inf]))


@pytest.mark.parametrize("name", ["external"])
def test_a_robot_fetches_an_external_checkpoint(released):
    with Robot(released.folder, "arm-3") as robot, robot.episode() as live:
        fetched = (live.checkpoint / "model/linear.json").read_bytes()
    assert fetched == (released.folder / "releases/v2/checkpoint/model/linear.json").read_bytes()


@pytest.mark.parametrize("name", ["promoted", "camera"])
def test_a_robot_starts_from_its_cache_while_the_store_is_away(released, tmp_path):
    channels, said = Project(released.folder).settings.channels, released.said
    robot = Robot(tmp_path / "unmounted", "arm-2", folder=released.robot)
    try:
        assert acted(robot, channels) == same(said["actions"][said["status"]["production"]])
        assert robot.undelivered == len(said["spooled"]) + 1
    finally:
        robot.close(timeout_s=0)


@pytest.mark.parametrize("upgraded_first", ["robot", "store"])
@pytest.mark.parametrize("name", ["promoted", "camera"])
def test_a_spool_is_delivered_and_read(released, upgraded_first):
    project, spooled = Project(released.folder), released.said["spooled"]
    if upgraded_first == "store":
        with hold(released.folder) as lease:
            publish(lease)
    with Robot(released.folder, "arm-2", folder=released.robot) as robot:
        assert robot.flush()
    roots = find_recordings(project.store.list("inbox/recordings/arm-2"))
    arrived = [one for root in roots for one in read_recording(project.store, root).episodes()]
    assert {one.origin.scene: facts.episode_facts(one) for one in arrived} == spooled

    record = ingest_recordings(project, project.record()).record
    catalogue = ProjectData(project, record).catalogue
    new = catalogue.episodes(catalogue.table.index[released.said["status"]["episodes"] :])
    assert [facts.episode_facts(one)["arrays"] for one in new] == [
        one["arrays"] for one in spooled.values()
    ]
    if camera := project.settings.channels.camera:
        pictures = read_frames(project.store, new[0].videos[camera.key], len(new[0]))
        assert [one.mean() for one in pictures] == pytest.approx([60, 100, 140, 180, 60], abs=3)
