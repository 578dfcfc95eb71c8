import gc
import os
import pickle
import signal
from dataclasses import replace

import numpy as np
import pytest

from robot_flywheel.config.settings import Settings
from robot_flywheel.envs.drivers import Demonstrator
from robot_flywheel.envs.pool import leased
from robot_flywheel.episodes.clip import Clip
from robot_flywheel.episodes.policy import Decision
from robot_flywheel.sim.rollout import SHARD_SIZE
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.simulators import rollouts, scoring
from robot_flywheel.simulators.rollouts import roll_out
from robot_flywheel.tasks.simulation import _incidents
from tests.envs import point
from tests.envs.support import edited, opened

TOP = "observation.images.top"


class Looking:
    """Steers by the picture alone."""

    def reset(self, mask):
        pass

    def act(self, observations):
        red, green = (observations[TOP][..., colour].astype(float) for colour in (0, 1))
        pixels = np.arange(point.SIDE)
        error = [(green - red).sum(axis) @ pixels / (16 * 255) for axis in (1, 2)]
        return Decision(np.transpose(error) / 4, np.ones(len(red)))


class Still(Looking):
    def act(self, observations):
        state = observations["observation.state"]
        return Decision(0 * state[:, :2], 1 + state[:, 0])


def test_an_episode_is_what_the_environment_gives_by_itself():
    simulator = opened("filmed")
    scenes = simulator.draw(Scenes.numbered(11, "test"))
    for row, attempt in enumerate(simulator.filming().expert()(scenes)):
        env, episode = point.Filmed(), attempt.episode
        seed, options = int(scenes["reset_seed"][row]), {"speed": float(scenes["speed"][row])}
        seen, _ = env.reset(seed=seed, options=options)
        for frame, picture in enumerate(episode.pictures[TOP]):
            assert np.array_equal(
                episode.observations["observation.state"][frame], seen["agent_pos"]
            )
            assert np.array_equal(episode.observations["observation.goal"][frame], seen["goal"])
            assert np.array_equal(episode.action[frame], point.expert(seen))
            assert np.abs(picture.astype(int) - seen["pixels"]["top"]).mean() < 4
            seen, _, success, _, _ = env.step(episode.action[frame])
        assert (frame + 1, success) == (len(episode), attempt.success)


def test_a_policy_is_shown_the_pictures():
    simulator = opened("filmed")
    attempts = simulator.rollout(Looking)(simulator.draw(Scenes.numbered(16, "test")))
    assert sum(one.success for one in attempts) >= 10
    assert not any(one.episode.pictures for one in attempts)


def test_a_clip_travels_whole_and_takes_its_file_with_it():
    simulator = opened("filmed").filming()
    (attempt,) = simulator.expert()(simulator.draw(Scenes.numbered(1, "test")))
    clip = attempt.episode.pictures[TOP]
    twin, file = pickle.loads(pickle.dumps(clip)), Clip.store().root / clip.ref.key
    frames = np.array(list(clip))
    assert file.exists()
    del attempt, clip
    gc.collect()
    assert not file.exists()
    assert np.array_equal(list(twin), frames)
    assert np.array_equal(twin[-1], frames[-1])


def test_the_arrays_are_the_same_with_any_number_of_workers(monkeypatch):
    simulator = opened("filmed")
    scenes, ran = simulator.draw(Scenes.numbered(SHARD_SIZE + 9, "test")), []
    for workers in (1, 3):
        monkeypatch.setattr(rollouts, "cores", lambda workers=workers: workers)
        attempts = roll_out(simulator.expert(0.4), scenes, "Simulating")
        ran.append([(one.episode.id, *one[1:]) for one in attempts])
    assert ran[0] == ran[1]
    assert len({one[0] for one in ran[0]}) == len(scenes)


def test_where_it_lies_changes_neither_its_pool_nor_its_fingerprint(tmp_path):
    (tmp_path / "project").mkdir()
    file = edited(tmp_path)
    near = opened(file="../point.py", folder=tmp_path / "project")
    assert near.run.source == opened(file=file).run.source
    assert near.fingerprint == opened().fingerprint


def test_a_success_that_is_not_a_number_has_diverged(tmp_path):
    returned = "return self.observe(), 0.0"
    file = edited(tmp_path, returned, "self.goal *= np.nan if success else 1; " + returned)
    run = replace(opened(file=file).run, driver=Demonstrator())
    assert {(one.finished, one.success) for one in run.shard(Scenes.numbered(3))} == {(True, False)}


@pytest.mark.parametrize(("function", "rollouts_run"), [("bare", 1), ("reach", 2)])
def test_nothing_is_measured_that_it_lacks(function, rollouts_run, monkeypatch):
    simulator, ran = opened(function), []
    given = simulator.project_settings() | {"name": "test", "evaluation": {"sim_episodes": 8}}
    monkeypatch.setattr(scoring, "roll_out", lambda *job: ran.append(job) or roll_out(*job))
    score = scoring.score_in_simulation(simulator, Still, Settings(**given))
    assert scoring.confidence_auroc(simulator, Still, Settings(**given), score) == (None, 8)
    assert len(ran) == rollouts_run
    assert score.figures == {"diverged_rate": 0}
    assert _incidents(score.figures | {"damage_rate": 0.25}) == (
        "Damage in 25.0% of scenes. The simulator has no signal for collisions or near misses."
    )


def test_a_worker_that_died_while_idle_is_replaced():
    simulator = opened()
    with leased(simulator.run.source) as worker:
        os.kill(worker.pipe.pid, signal.SIGKILL)
        os.waitpid(worker.pipe.pid, 0)
    assert simulator.expert()(Scenes.numbered(1))[0].success
