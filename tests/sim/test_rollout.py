import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import kstest

from robot_flywheel.cells.registry import load_cell
from robot_flywheel.episodes.policy import Decision
from robot_flywheel.sim.demonstrate import Expert, demonstrator
from robot_flywheel.sim.rollout import SHARD_SIZE, Run
from robot_flywheel.sim.scenes import Scenes


class Constant:
    def __init__(self, *action):
        self.action = action

    def reset(self, mask):
        self.rows = len(mask)

    def act(self, observations):
        return Decision(np.tile(self.action, (self.rows, 1)), np.ones(self.rows))


def scenes_of(cell, count):
    return cell.draw(Scenes.numbered(count, "test"))


def test_the_number_of_workers_changes_nothing():
    cell = load_cell("pick-place")
    run, scenes = demonstrator(cell, 0.4), scenes_of(cell, SHARD_SIZE + 9)
    one, three = ([a.episode.id for a in run(scenes, workers)] for workers in (1, 3))
    assert one == three
    assert len(set(one)) == len(scenes)


def test_a_scene_runs_the_same_alone_as_in_a_batch():
    cell = load_cell("pick-place")
    run, scenes = demonstrator(cell, 0.4), scenes_of(cell, 6)
    assert run(scenes.take(slice(4, 5)))[0].episode.id == run(scenes)[4].episode.id


@given(st.integers(1, 50), st.text(max_size=5))
def test_a_scenes_values_do_not_depend_on_what_else_is_drawn(count, other):
    few = Scenes.numbered(count, "a").drawn({"mass_kg": (1, 2)})
    many = Scenes.numbered(count + 7, "a").drawn({other: (0, 1), "mass_kg": (1, 2)})
    assert np.array_equal(few["mass_kg"], many["mass_kg"][:count])


def test_draws_are_uniform_and_unrelated():
    scenes = Scenes.numbered(20_000, "a")
    assert kstest(scenes.uniform("x"), "uniform").pvalue > 0.01
    assert abs(np.corrcoef(scenes.uniform("x"), scenes.uniform("y"))[0, 1]) < 0.02


@pytest.mark.parametrize("latency", [0, 2])
def test_latency_delays_the_action(latency):
    class Step(Constant):
        steps = 0

        def act(self, observations):
            self.steps += 1
            self.action = (0.2 * (self.steps > 3), 0, 0, 0, 0, 1)
            return super().act(observations)

    cell = load_cell("pick-place", {"latency_steps": (latency, latency)})
    (attempt,) = Run(cell, Step)(scenes_of(cell, 1))
    x = attempt.episode.observations["observation.state"][:, 0]
    assert np.argmax(x > 1e-4) == 4 + latency


def test_a_policy_that_returns_nan_fails_at_once():
    cell = load_cell("pick-place")
    attempts = Run(cell, lambda: Constant(*[np.nan] * 6))(scenes_of(cell, 3))
    assert [(one.success, len(one.episode)) for one in attempts] == [(False, 1)] * 3


def test_a_timeout_is_a_failure():
    cell = load_cell("pick-place")
    (attempt,) = Run(cell, lambda: Constant(0, 0, 0, 0, 0, 1))(scenes_of(cell, 1))
    assert not attempt.success
    assert len(attempt.episode) == cell.episode_length_s * cell.channels.fps


def test_an_injected_correction_changes_the_dynamics():
    def drag(world):
        world.view("joint", "x", "qpos")[:] += 0.001

    cell = load_cell("pick-place")
    (attempt,) = Run(cell, lambda: Constant(0, 0, 0, 0, 0, 1), dynamics=drag)(scenes_of(cell, 1))
    assert attempt.episode.observations["observation.state"][10, 0] == pytest.approx(0.01, abs=1e-4)


def test_a_wandering_expert_records_what_it_meant():
    cell = load_cell("pick-place")
    calm, shaky = (
        Run(cell, intervener=Expert(w))(scenes_of(cell, 1))[0].episode for w in (0.0, 0.05)
    )
    assert np.array_equal(calm.action[0], shaky.action[0])
    assert not np.array_equal(calm.action[5], shaky.action[5])
