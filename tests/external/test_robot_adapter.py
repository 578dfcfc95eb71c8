"""`Robot` runs an external checkpoint through its adapter."""

import weakref

import numpy as np
import pytest

from robot_flywheel.config.external import filled
from robot_flywheel.episodes.episode import Origin
from robot_flywheel.errors import InputError
from robot_flywheel.operations.create import create_from
from robot_flywheel.operations.register import register
from robot_flywheel.robot.adapter import Adapter, AdapterError
from robot_flywheel.robot.cache import Cache
from robot_flywheel.robot.client import Robot
from robot_flywheel.state.lease import hold
from tests.external.linear import save
from tests.external.made_up import ADAPTER, CAMERA, STATE, TRUE, episode, record
from tests.robot.bench import delivered

SEEN = {STATE: [0, 1], "top": np.full((16, 16, 3), 51, np.uint8)}


@pytest.fixture
def robot(tmp_path):
    project, _ = create_from(tmp_path / "p", record(tmp_path / "shown", [episode(0)]), Origin())
    with hold(project.folder) as lease:
        register(lease, save(tmp_path / "first", TRUE, [CAMERA]), "", None)
    adapter = Adapter(filled(ADAPTER), tmp_path)
    with Robot(project.store, "arm", folder=tmp_path / "arm", adapter=adapter) as made:
        yield made


def test_it_is_given_its_camera_and_starts_each_episode_afresh(robot):
    for _ in range(2):
        with robot.episode() as live:
            with pytest.raises(InputError, match=f"{CAMERA} is missing"):
                live.act({STATE: [0, 1]})
            with pytest.raises(InputError, match="RGB uint8"):
                live.act(SEEN | {"top": SEEN["top"] / 255})
            (first, sure), (held, _) = live.act(SEEN), live.act({STATE: [0, 1]})
        assert first.tolist() == held.tolist() == pytest.approx([0.2, -1]) and sure == 1
    assert robot.flush()
    own = [one for one in delivered(robot.store) if one.origin.robot == "arm"]
    assert [list(one.videos) for one in own] == [[CAMERA]] * 2


def test_an_adapter_that_fails_ends_the_episode_and_is_loaded_again(robot):
    with pytest.raises(AdapterError), robot.episode() as live:
        live._policy.close()
        live.act(SEEN)
    assert robot.refresh()
    with robot.episode() as live:
        assert live.act(SEEN)[0][1] == -1


def test_the_adapters_of_earlier_candidates_end_and_productions_goes_on(robot, tmp_path):
    for number in (2, 3, 4):
        with hold(tmp_path / "p") as lease:
            register(lease, save(tmp_path / str(number), TRUE * number, [CAMERA]), "", None)
    cache = Cache(robot.store, tmp_path / "other", None, Adapter(filled(ADAPTER), tmp_path))
    production, policies = cache.fetch("v1", None), []
    for version in ("v2", "v3", "v4"):
        assert cache.fetch("v1", production.manifest.digest) is production
        policies.append(weakref.ref(cache.fetch(version, None).policy))
    assert [one() is not None for one in policies] == [False, True, True]
    assert cache.fetch("v1", production.manifest.digest) is production
    cache.close()
