import numpy as np
import pytest
from scipy.stats import ttest_rel

from robot_flywheel.episodes.episode import Episode, Origin
from robot_flywheel.evaluation.holdout import Errors, Holdout, compare_errors, shown_worse
from robot_flywheel.evaluation.offline_settings import HoldoutSettings
from robot_flywheel.evaluation.slices import offline_slices


def test_the_baselines_errors_by_hand():
    action = np.array([[0.0], [2], [2], [6]])
    episode = Episode(0, np.arange(4), {}, action, np.ones(4, bool))
    holdout = Holdout([episode], [np.array([False, True, True, True])], scale=np.array([2.0]))
    assert holdout.error_of_repeating() == pytest.approx([np.sqrt((1 + 0 + 4) / 3)])
    assert holdout.of_guesses([np.array([2.0])]).overall == pytest.approx([np.sqrt(4 / 3)])


def test_an_action_sent_early_by_the_latency_is_no_error_but_a_late_or_biased_one_is():
    action = np.column_stack([np.arange(8.0), np.ones(8)])
    episode = Episode(0, np.arange(8), {}, action, np.ones(8, bool))
    holdout = Holdout([episode], [np.arange(8) < 4], np.ones(2), lead=2)
    for shift, error in ((2, 0), (3, 1), (-1, 1)):
        guess = action + np.array([shift, 0.5])
        assert holdout.of_guesses([guess]).rms[0] == pytest.approx([error, 0.5])


def test_shown_worse_agrees_with_scipy():
    rng = np.random.default_rng(0)
    cases = [(rng.normal(1.3, 0.2, 6), rng.normal(1, 0.2, 6)) for _ in range(100)]
    ours = [shown_worse(errors, reference, margin=0.1) for errors, reference in cases]
    assert ours == [ttest_rel(a, 1.1 * b, alternative="greater").pvalue < 0.05 for a, b in cases]
    assert 10 < sum(ours) < 90


def test_an_error_that_is_not_a_number_is_worse():
    assert shown_worse(np.array([np.nan]), np.ones(1), margin=0.1)


def unbiased(rms):
    return Errors(rms, 0 * rms)


def test_a_shift_is_a_bias_only_if_it_ends_further_from_what_people_did():
    noise = np.random.default_rng(100).normal(0, 0.1, (8, 1))

    def biased(before, after):
        old, new = (Errors(np.ones((8, 1)), noise + mean) for mean in (before, after))
        return compare_errors(new, old, ["force"], {}, HoldoutSettings()).worse

    assert (biased(0, 0.5), biased(0.1, -0.6)) == (True, True)
    assert (biased(-0.8, 0.3), biased(0.5, 0.2), biased(0.5, 0.55)) == (False, False, False)


def test_a_gain_overall_does_not_hide_a_worse_slice_or_element():
    reference = np.random.default_rng(100).uniform(0.9, 1.1, (40, 3))
    dim = np.arange(40) < 6
    slices = {"dim": dim, "lit": ~dim}

    def worse(errors):
        gaps = compare_errors(
            unbiased(errors), unbiased(reference), "xyz", slices, HoldoutSettings()
        )
        assert gaps.whole.candidate < gaps.whole.reference
        return [gap.name for gap in gaps.parts if gap.worse]

    assert worse(reference * np.where(dim, 1.6, 0.5)[:, None]) == ["dim"]
    assert worse(reference * [0.3, 0.3, 1.4]) == ["action: z"]


def test_many_slices_at_the_margin_raise_no_more_alarms_than_one():
    rng, settings = np.random.default_rng(100), HoldoutSettings()
    slices = {str(day): np.arange(60) // 5 == day for day in range(12)}
    runs = [
        compare_errors(
            unbiased(rng.normal(1.25, 0.1, (60, 1))),
            unbiased(np.ones((60, 1))),
            (),
            slices,
            settings,
        )
        for _ in range(300)
    ]
    assert 0.01 < np.mean([any(gap.worse for gap in gaps.parts) for gaps in runs]) < 0.08


def test_slices_come_from_what_was_recorded_and_what_was_labelled():
    origins = [
        Origin(robot="arm", operator="Ana", conditions={"lighting": "dim"}),
        Origin(robot="arm", operator="ana"),
        Origin(robot="arm"),
    ]
    episodes = [Episode(0, np.zeros(1), {}, np.zeros((1, 1)), [True], origin=o) for o in origins]
    said = [{"lighting": "glare"}, {"lighting": "dim"}, {"material": "tin", "lighting": None}]
    assert {name: rows.tolist() for name, rows in offline_slices(episodes, said).items()} == {
        "lighting: dim": [True, True, False],
        "material: tin": [False, False, True],
        "operator: ana": [True, True, False],
    }
