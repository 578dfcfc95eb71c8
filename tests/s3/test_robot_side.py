"""A robot whose store is a bucket, through an outage and a selected trial."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from robot_flywheel.robot.client import Robot
from robot_flywheel.store.selection import ReleaseRef, Trial
from robot_flywheel.trial_session.selection import run_on
from tests.robot.bench import deploy, ran, release, states

pytestmark = pytest.mark.s3


def test_a_robot_restarts_in_an_outage_and_delivers_each_episode_once(
    store, proxy, store_url, tmp_path
):
    deploy(store, release(1))
    robot = Robot(store_url, "arm", folder=tmp_path)
    assert ran(robot, 1) == 1
    proxy.fault = lambda *_: "cut"
    assert not robot.refresh(60)
    assert ran(robot, 2) == 1
    robot.close(0)
    with Robot(store_url, "arm", folder=tmp_path) as robot:
        assert (ran(robot, 3), robot.undelivered) == (1, 3)
        pending = proxy.once("lose reply", "PUT", "info.json")
        assert (robot.flush(60) or robot.flush(60)) and not pending
    assert states(store) == [1, 2, 3]


def test_a_first_release_is_selected_through_a_bucket(store, store_url, tmp_path):
    (candidate := release(1)).copy_to(store)
    arms = {"policy-bcdf": ReleaseRef(version="v1", digest=candidate.manifest.digest)}
    trial, ready = Trial(token="once", scene="s", code="policy-bcdf", arms=arms), Event()
    with Robot(store_url, "arm", folder=tmp_path) as robot, ThreadPoolExecutor() as pool:
        walk = pool.submit(run_on, store, "arm", trial, 60, ready.set)
        assert ready.wait(60) and ran(robot, 5) == 1
        walk.result()
    assert states(store) == [5]
