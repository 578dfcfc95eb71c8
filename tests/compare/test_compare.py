from itertools import permutations

import numpy as np
import pytest
from scipy.stats import binomtest, fisher_exact, permutation_test

from robot_flywheel.compare.compare import compare_sheets
from robot_flywheel.compare.paired import decide, more_pairs
from robot_flywheel.compare.reading import Layout
from robot_flywheel.compare.unpaired import p_values, trials_needed
from robot_flywheel.stats.sequential import compare_paired
from tests.support import rows_of


def compared(rows, **options):
    """`rows` hold a scene, a policy and an outcome."""
    text = "scene,policy,outcome\n" + "".join(f"{s},{p},{o}\n" for s, p, o in rows)
    return compare_sheets({"trials.csv": text.encode()}, Layout(), ("a", "b"), **options)


def paired(outcomes):
    return [(n, p, o) for n, pair in enumerate(outcomes) for p, o in zip("ab", pair, strict=True)]


def outcomes(successes, n):
    return (np.arange(n) < successes).astype(float)


@pytest.mark.parametrize("arms", list(permutations(("p0", "p1", "p2"), 2)))
def test_franka_gives_its_counts_and_never_opposes_an_exact_test(data, arms):
    sheet = data / "trials/franka-paired.csv"
    found = compare_sheets({"f.csv": sheet.read_bytes()}, Layout(by="task"), arms)
    stated = {"marker": (19, 32, 31), "routing": (8, 9, 12), "square": (28, 36, 33)}
    assert {(r.group, r.policy): (r.successes, r.n) for r in found.rates} == {
        (task, arm): (stated[task][int(arm[1])], 50) for task in stated for arm in arms
    }
    successes = [row for row in rows_of(sheet) if row["outcome"] == "success"]
    for comparison in found.comparisons:
        theirs, ours = (
            {r["scene"] for r in successes if (r["task"], r["policy"]) == (comparison.group, arm)}
            for arm in arms
        )
        exact = binomtest(len(ours - theirs), len(ours ^ theirs))
        assert comparison.pairs == 50
        assert (comparison.wins, comparison.losses) == (len(ours - theirs), len(theirs - ours))
        assert comparison.verdict in (
            "inconclusive",
            "better" if exact.statistic > 0.5 else "worse",
        )
    assert "--alpha 0.0167" in found.warnings[-1]


def test_the_order_of_rows_plays_no_part():
    rows = paired((np.random.default_rng(0).random((120, 2)) < (0.5, 0.8)).astype(int))
    as_run = compared(rows).comparisons[0]
    assert as_run.verdict == "better"
    assert as_run.stopped_at < 120
    assert compared(sorted(rows, key=lambda row: row[::-1])).comparisons[0] == as_run
    cut = compared(rows, max_trials=as_run.stopped_at - 1).comparisons[0]
    assert cut.verdict == "inconclusive"


def test_scenes_numbered_after_sorting_do_not_promote_an_equal_policy():
    draws = np.random.default_rng(1).random((2, 200, 100)) < 0.7
    sorted_runs = -np.sort(draws[0].astype(float) - draws[1])
    assert np.mean([compare_paired(d, 0.05).verdict == "better" for d in sorted_runs]) > 0.9
    assert np.mean([decide(d, 0.05, 20).verdict == "better" for d in sorted_runs]) <= 0.05
    assert decide(np.repeat([-1.0, 1.0], (10, 60)), 0.05, None).verdict == "better"


def test_a_lead_that_later_scenes_undo_is_no_verdict():
    stop = decide(np.array([1.0] * 8 + [-1, -1, 1] * 12), 0.05, None)
    assert stop.verdict == "inconclusive"
    assert "undid" in stop.warning


def test_a_scene_counts_once_however_often_it_is_run():
    (found,) = compared(paired([(0, 1), (0, 1), (1, 1)]) * 20).comparisons
    assert (found.verdict, found.pairs) == ("inconclusive", 3)
    assert "more than once" in found.warnings[0]


def test_a_limit_that_is_reached_is_said_to_have_ended_the_test():
    (found,) = compared(paired([(0, 1)] * 8), max_trials=5).comparisons
    assert found.verdict == "inconclusive"
    assert found.warnings == (
        "The test ended at --max-trials 5. Later pairs count in the rates and the gap only: 3.",
    )


def test_scenes_that_a_spreadsheet_wrote_with_exponents_keep_their_order():
    rows = paired([(1, 0), (1, 1), (0, 1), (0, 1), (0, 0)] + [(0, 1)] * 20)
    assert compared([(f"{n:.2E}", p, o) for n, p, o in rows]) == compared(rows)


def test_missing_partners_are_shown_and_a_stray_shared_scene_pairs_nothing():
    (found,) = compared(paired([(0, 1)] * 5)[1:]).comparisons
    assert found.pairs == 4
    assert "no partner" in found.warnings[0]
    apart = [(n, "a", 0) for n in range(10)] + [(n, "b", 1) for n in range(9, 19)]
    (found,) = compared(apart).comparisons
    assert (found.paired, found.verdict, found.stopped_at) == (False, "better", None)
    assert "confounding" in found.warnings[0]


@pytest.mark.parametrize("counts", [(6, 10, 9, 10), (56, 78, 21, 35), (0, 5, 0, 7), (3, 3, 0, 900)])
def test_unpaired_successes_get_fishers_test(counts):
    a, n, b, m = counts
    expected = [fisher_exact([[b, m - b], [a, n - a]], side)[1] for side in ("greater", "less")]
    assert p_values(outcomes(a, n), outcomes(b, m)) == pytest.approx(expected)


def test_unpaired_grades_get_the_permutation_test():
    a, b = np.array([0, 0.5, 0.5, 0.25, 1, 0]), np.array([1, 0.5, 0.75, 1, 0.25, 1, 0.5])
    exact = permutation_test((b, a), lambda x, y: x.mean() - y.mean(), alternative="greater")
    assert p_values(a, b).better == pytest.approx(exact.pvalue, abs=0.01)


@pytest.mark.parametrize("grades", [(0, 1), (0, 0.5, 1)])
def test_intervals_cover_the_mean_and_the_gap(grades):
    mean = np.mean(grades)
    draws = np.random.default_rng(2).choice(grades, (200, 15, 2))
    runs = [compared(("", *row[1:]) for row in paired(scores)) for scores in draws]
    assert np.mean([run.rates[0].low < mean < run.rates[0].high for run in runs]) >= 0.94
    gaps = [run.comparisons[0].gap for run in runs]
    assert np.mean([gap.low < 0 < gap.high for gap in gaps]) >= 0.94


def test_the_forecast_of_pairs_gives_about_an_even_chance():
    so_far = np.tile([1.0, 0, -1, 0, 1, 0, 1, 0, -1, 0], 3)
    later = np.random.default_rng(3).choice(so_far, (300, more_pairs(so_far, 0.05)))
    found = [compare_paired(np.append(so_far, d), 0.05).verdict == "better" for d in later]
    assert 0.45 < np.mean(found) < 0.7
    assert more_pairs(np.array([1.0, -1.0]), 0.05) is None


def test_the_forecast_for_a_new_test_has_its_power():
    n = trials_needed(outcomes(6, 10), outcomes(8, 10), 0.05)
    runs = np.random.default_rng(4).binomial(n, (0.6, 0.8), (1000, 2))
    found = [p_values(outcomes(a, n), outcomes(b, n)).better <= 0.05 for a, b in runs]
    assert np.mean(found) == pytest.approx(0.8, abs=0.04)
