import numpy as np
import pytest

from robot_flywheel.stats.sequential import compare_paired, e_value_paths, first_crossing

GOAL = -np.log10(0.05)


def draws(rate, n, seed):
    return (np.random.default_rng(seed).random((2000, n)) < rate).astype(float)


def crosses(path):
    return (path >= GOAL).any(axis=1).mean()


def test_the_e_value_is_the_mean_over_weights_of_the_product():
    expected = np.mean([(1 + b) ** 2 * (1 - b) for b in np.linspace(0.05, 0.95, 19)])
    assert 10 ** e_value_paths([1, 0, -1, 1]).better[-1] == pytest.approx(expected)


@pytest.mark.parametrize("rate", [0.5, 0.7, 0.95])
def test_equal_policies_get_each_wrong_verdict_at_most_alpha_of_the_time(rate):
    e_values = e_value_paths(draws(rate, 200, 0) - draws(rate, 200, 1))
    assert crosses(e_values.better) <= 0.05
    assert crosses(e_values.worse) <= 0.05


def test_60_against_80_is_found_within_200_pairs():
    found = [compare_paired(d, 0.05) for d in draws(0.8, 200, 0) - draws(0.6, 200, 1)]
    assert np.mean([evidence.verdict == "better" for evidence in found]) >= 0.94
    assert np.mean([evidence.pairs for evidence in found]) < 80


@pytest.mark.parametrize("threshold", [0.2, 0.8])
def test_a_threshold_keeps_alpha_and_has_power(threshold):
    level = e_value_paths(draws(threshold, 200, 2), threshold)
    assert max(crosses(level.better), crosses(level.worse)) <= 0.05
    assert crosses(e_value_paths(draws(threshold + 0.15, 200, 3), threshold).better) > 0.95
    assert crosses(e_value_paths(draws(threshold - 0.15, 200, 4), threshold).worse) > 0.95


def test_it_stops_at_the_first_crossing():
    evidence = compare_paired([-1] * 10 + [1] * 5000, 0.05)
    assert (evidence.verdict, evidence.pairs, evidence.stopped_at) == ("worse", 7, 7)
    assert evidence.worse >= GOAL > compare_paired([-1] * 6, 0.05).worse
    assert first_crossing(e_value_paths(np.ones(50, bool), 0.8), 0.05).verdict == "better"


def test_no_data_is_inconclusive():
    evidence = compare_paired([], 0.05)
    assert (evidence.verdict, evidence.pairs, evidence.stopped_at) == ("inconclusive", 0, None)


@pytest.mark.parametrize("difference", [2, np.nan])
def test_a_difference_that_would_void_the_guarantee_is_refused(difference):
    with pytest.raises(ValueError, match="between -1 and 1"):
        compare_paired([difference], 0.05)
