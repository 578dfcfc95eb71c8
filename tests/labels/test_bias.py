import numpy as np
import pytest

from robot_flywheel.labels.quality.bias import operator_bias

NAMES = ("x", "y", "z", "force")


def findings(seed, team, gain=1.0, each=20):
    """The first operator scales the force, 10 N with a deviation of 4 N, by `gain`."""
    rng = np.random.default_rng(seed)
    operators = np.repeat(list(team), each)
    residuals = rng.normal(0.3, 0.5, (len(operators), len(NAMES)))  # the policy is off for all
    residuals[:each, -1] += (gain - 1) * rng.normal(10, 4, each) / 4
    return operator_bias(residuals, operators.tolist(), NAMES)


@pytest.mark.parametrize("team", ["ab", "abcd"])
def test_false_alarms_are_about_one_in_twenty_at_most(team):
    assert np.mean([bool(findings(seed, team)) for seed in range(600)]) < 0.065


def test_a_force_40_percent_too_high_is_found_and_nobody_else_is_blamed():
    runs = [findings(seed, "abc", gain=1.4) for seed in range(200)]
    blamed = [{bias.operator for bias in run} for run in runs]
    assert np.mean(["a" in names for names in blamed]) > 0.95
    assert np.mean([bool(names & {"b", "c"}) for names in blamed]) < 0.05
    assert "a sets force" in runs[0][0].message
    assert "higher" in runs[0][0].message


def test_of_two_operators_neither_is_blamed():
    (bias,) = findings(0, "ab", gain=1.4)
    assert bias.operator is None
    assert "neither can be blamed" in bias.message


def test_a_certain_but_small_lean_is_let_pass():
    assert findings(0, "abc", gain=1.04, each=5000) == []


def test_too_little_to_compare():
    assert findings(0, "a", gain=3) == findings(0, "abc", gain=3, each=4) == []
    assert operator_bias(np.empty((0, 4)), [], NAMES) == []


def test_an_action_that_never_varies():
    residuals = np.repeat([[0.0], [0.0], [1.0]], 5, axis=0)
    found = operator_bias(residuals, [name for name in "abc" for _ in range(5)], ["grip"])
    assert [bias.operator for bias in found] == ["c"]
