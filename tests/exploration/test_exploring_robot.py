"""A robot explores only with a permit, and within it. Its policy asks for the state plus 1."""

import numpy as np
import pytest

from robot_flywheel.errors import InputError
from robot_flywheel.operations.create import create_project
from robot_flywheel.robot import active_releases
from robot_flywheel.robot.client import Robot
from robot_flywheel.store.permit import PERMIT, Permit, read_permit
from tests.robot.bench import CHANNELS, STATE, delivered, deploy, release
from tests.robot.test_limits import limit


def allow(store, limit=100, received=0, robot="arm", **changes):
    permit = Permit(release="v1", share=0.999, deviation={"dx": 0.5})
    permit = permit.but(allowances={robot: {"received": received, "limit": limit}}, **changes)
    store.swap(PERMIT, permit.model_dump_json().encode(), read_permit(store)[1])


@pytest.fixture
def project(tmp_path):
    project = create_project(tmp_path / "project", job="Add.", channels=CHANNELS)
    deploy(project.store, release(1))
    allow(project.store)
    return project


def explored(robot, episodes=1, **origin):
    count = 0
    for _ in range(episodes):
        with robot.episode(**origin) as live:
            count += live.exploring
    return count


def test_what_is_sent_is_recorded_and_a_person_is_left_alone(project):
    with Robot(project.store, "arm", seed=0) as robot, robot.episode() as live:
        (offset,), at = live.origin.perturbation, {STATE: [0]}
        sent = [live.act(at)[0], live.act(at, takeover=[7])[0], live.record(at, [3])]
        sent.append(live.record(at, [9], takeover=True))
    (episode,) = delivered(project.store)
    assert live.exploring and 0 < abs(offset) <= 1.25
    assert np.ravel(sent) == pytest.approx([1 + offset, 7, 3 + offset, 9])
    assert (episode.action == sent).all()
    assert (episode.origin.purpose, episode.origin.perturbation) == ("exploration", (offset,))


def test_it_stays_within_the_limits_and_the_policy_is_not_blamed(project):
    limit(project.folder, dx={"low": 0.9, "high": 1.1})
    with Robot(project.store, "arm", seed=0) as robot:
        for number in range(10):
            with robot.episode() as live:
                live.record({STATE: [number]}, [1])
    episodes = delivered(project.store)
    sent = [float(one.action[0, 0]) for one in episodes]
    assert 0.9 <= min(sent) < 0.901 and 1.099 < max(sent) <= 1.1
    assert not any(one.origin.clipped_frames for one in episodes)


def test_only_ordinary_production_of_the_permitted_release_explores(project, monkeypatch):
    store = project.store
    with Robot(store, "arm", seed=0) as robot:
        others = [{"purpose": one} for one in ("trial", "correction", "demonstration")]
        others += [{"release": "v1"}, {"scene": "scene-cycle-1-001"}]
        assert [explored(robot, **origin) for origin in others] == [0] * 5
        with pytest.raises(InputError, match="cannot make an episode explore"):
            explored(robot, purpose="exploration")
        for change in (
            lambda: deploy(store, release(1), canary=release(2)),
            lambda: deploy(store, release(2)),
            lambda: allow(store, robot="another"),
            lambda: monkeypatch.setattr(active_releases, "CANARY_TRUST_S", 0),
            lambda: store.swap(PERMIT, b'{"format_version": 2}', store.read(PERMIT)[1]),
        ):
            monkeypatch.undo()
            deploy(store, release(1))
            allow(store)
            assert robot.refresh() and explored(robot) == 1
            change()
            assert robot.refresh() and explored(robot, 3) == 0


def test_the_allowance_holds_through_a_restart_and_a_lost_folder(project, tmp_path):
    def run(folder="own"):
        with Robot(project.store, "arm", seed=0, folder=tmp_path / folder) as robot:
            return explored(robot, 30)

    allow(project.store, limit=5, share=0.5)
    assert (run(), run()) == (5, 0)
    allow(project.store, limit=8, received=5, share=0.5)
    assert (run(), run("new")) == (3, 3)
    allow(project.store, limit=4, share=0.5, period=50)
    assert run() == 4
    (tmp_path / "own/explored.json").write_text("{")
    allow(project.store)
    assert run() == 0
