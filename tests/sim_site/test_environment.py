"""An environment's faults and operators, against what the manual says of them."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from robot_flywheel.episodes.policy import Decision
from robot_flywheel.errors import InputError
from robot_flywheel.outcomes.incidents import INCIDENTS
from robot_flywheel.sheets.sheet import read_sheet, write_sheet
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.sim_site.description import site_around
from robot_flywheel.sim_site.line import Line
from robot_flywheel.sim_site.operators import Operator, Operators
from robot_flywheel.sim_site.request import Request
from robot_flywheel.store.local import LocalStore
from tests.envs.point import expert
from tests.envs.support import edited, named

POINT = Path(__file__).parents[1] / "envs/point.py"
ENV = {"cell": f"gymnasium:{POINT}:bare", "expert": f"{POINT}:expert"}
STATE, SPEED = "observation.state", 0.1


class Scripted:
    def __init__(self, rule):
        self.rule = rule

    def reset(self, mask):
        pass

    def act(self, observations):
        actions = np.array([self.rule(one) for one in observations[STATE]], float)
        return Decision(actions, np.ones(len(actions)))


def run(faults, rule=lambda _: [0, 0], count=8, **operator):
    world = site_around(ENV).but(faults=faults).cell_in(1)
    crew = Operators([Operator(name="ana", **operator)]) if operator else None
    attempts = world.run(lambda: Scripted(rule), world.draw(Scenes.numbered(count)), crew)
    return [one.episode for one in attempts]


def seen(episodes):
    return np.array([one.observations[STATE] for one in episodes])


def test_a_command_is_clipped_then_scaled_and_arrives_late_after_zeros():
    episodes = run({"action_delay_steps": 2, "action_gain": [0.5, 2]}, lambda _: [-3, -0.25])
    moves = np.diff(seen(episodes)[0, :5, :2], axis=0) / SPEED
    np.testing.assert_allclose(moves, [[0, 0], [0, 0], [-0.5, -0.5], [-0.5, -0.5]], atol=1e-5)
    assert episodes[0].action[0].tolist() == [-1, -0.25]


def test_bias_and_noise_are_in_what_the_policy_and_the_logs_see():
    faults = {"observation_bias": {2: 0.3}, "observation_noise": {3: 0.02}}
    episodes = run(faults, lambda state: [0, -state[2] / 10])
    error = (seen(episodes) - seen(run({})))[..., 2:]
    np.testing.assert_allclose(error.mean(axis=(0, 1)), [0.3, 0], atol=0.005)
    np.testing.assert_allclose(error.std(axis=1).mean(axis=0), [0, 0.02], atol=0.003)
    np.testing.assert_allclose(episodes[0].action[:, 1], -seen(episodes)[0, :, 2] / 10, atol=1e-6)


def test_a_region_goes_by_the_first_true_observation_and_lasts_the_episode():
    region = {"name": "left", "where": {0: [-1, -0.35]}, "observation_bias": {0: 0.1}}
    faults = {"observation_bias": {0: 5}, "regions": [region]}
    true, biased = (seen(run(one, lambda _: [-1, 0], 16))[..., 0] for one in ({}, faults))
    inside = true[:, :1] <= -0.35
    assert 0 < inside.sum() < 16
    np.testing.assert_allclose(biased, true + 5 + 0.1 * inside, atol=1e-5)


def test_an_operator_takes_over_after_their_reaction_time_and_sees_the_truth():
    for one in run({"observation_bias": {2: 1}}, reaction_s=(0.35, 0.35), tremor=0):
        assert one.takeover.tolist() == [False] * 3 + [True] * (len(one) - 3)
        truth = one.observations[STATE][3:] - [0, 0, 1, 0]
        np.testing.assert_allclose(one.action[3:], list(map(expert, truth)), atol=1e-5)


def test_an_operator_leaves_a_policy_that_agrees_with_them():
    assert not any(one.takeover.any() for one in run({}, expert, reaction_s=(0.1, 0.1)))


def test_a_tremor_is_a_twentieth_of_the_range_and_drifts_slowly():
    """With no gain the point stays where it is, and so does what the operator means."""
    episodes = run({"action_gain": 0}, count=60, reaction_s=(0, 0), tremor=1)
    # Both commands are at their limit of 1, so only the downward half of the error shows.
    error = np.array([one.action - 1 for one in episodes if min(expert(seen([one])[0, 0])) == 1])
    assert np.sqrt(2 * np.mean(error**2)) == pytest.approx(0.05 * 2, rel=0.1)
    assert np.corrcoef(error[:, 1:].ravel(), error[:, :-1].ravel())[0, 1] > 0.5


@pytest.mark.parametrize(
    ("faults", "message"),
    [
        ({"observation_bias": {4: 1}}, "element 4, .* has 0 to 3"),
        ({"action_gain": [1, 1, 1]}, "one number, or 2"),
        ({"action_lag": 1}, "action_lag is not a known key"),
    ],
)
def test_a_fault_that_does_not_fit_is_refused(faults, message):
    with pytest.raises(InputError, match=message):
        run(faults)


def line_and_release(env):
    release = SimpleNamespace(manifest=SimpleNamespace(version="v1"))
    release.through = lambda _: SimpleNamespace(policy=lambda: Scripted(lambda _: [1, 1]))
    return Line(site_around(env), 1, 0, None, None), release


def test_a_trial_sheet_has_only_the_incidents_that_the_environment_signals(tmp_path):
    file = edited(tmp_path, '{"success": success}', '{"success": success, "damage": False}')
    line, release = line_and_release(named(file=file))
    (attempt,), store = line.run(release, ["a"]), LocalStore(tmp_path)
    asked = write_sheet(["scene", "policy", "outcome", *INCIDENTS], [{"scene": "a", "policy": "A"}])
    store.put("plan/trials.csv", asked)
    Request(store, "plan").report([line.marks(attempt, INCIDENTS)])
    sheet = read_sheet(store.get("inbox/outcomes/trials-plan/sitting-1.csv"), "sheet", ())
    assert sheet.columns == ("scene", "policy", "outcome", "damage")
    assert line.marks(attempt._replace(collision=True), INCIDENTS)["collision"] == "x"


def test_an_episode_that_is_only_scored_is_not_filmed(monkeypatch):
    line, release = line_and_release(named("filmed"))
    assert line.run(release, ["a"])[0].episode.pictures
    monkeypatch.setattr("robot_flywheel.envs.film.Film", None)
    assert 0 <= line.true_success(release, 1) <= 1
