import numpy as np
import pytest

from robot_flywheel.outcomes.estimate import Labelled, estimate_rate
from robot_flywheel.stats.rates import exact_rate
from tests.outcomes.audits import simulated_audit


def audit(good, bad, who="ana", flag=None):
    return [Labelled(((who, n < good),), flag, audited=True) for n in range(good + bad)]


@pytest.mark.parametrize("truth", [0.6, 0.97])
def test_with_a_drifting_annotator_it_holds_the_truth_and_is_narrower_than_the_audit(truth):
    rng, held, ratios = np.random.default_rng(1), [], []
    for _ in range(60):
        unknown, labelled, plain = simulated_audit(rng, truth, flag=(0.1, 0.005))
        ours, alone = estimate_rate(unknown=unknown, labelled=labelled), exact_rate(sum(plain), 20)
        held.append(ours.low <= truth <= ours.high)
        ratios.append((ours.high - ours.low) / (alone.high - alone.low))
    assert np.mean(held) >= 0.93
    assert np.mean(ratios) < 0.9


def test_failures_count_for_less_from_an_annotator_who_fails_gold_items():
    def rate(wrong):
        gold = [Labelled((("ana", n >= wrong),), truth=True) for n in range(30)]
        return estimate_rate(unknown={True: 800}, labelled=audit(13, 4, flag=True) + gold)

    assert rate(wrong=0).high < 0.971 < rate(wrong=7).high


def test_labels_that_nothing_can_check_give_the_audits_own_interval():
    assert estimate_rate(unknown={None: 800}, labelled=audit(15, 5)) == exact_rate(15, 20)


def test_picked_episodes_do_not_lower_the_rate():
    picked = [Labelled((("ana", False),), True)] * 40 + [
        Labelled((("ana", True),), truth=True)
    ] * 30
    assert (
        estimate_rate(unknown={True: 800}, labelled=audit(20, 0, flag=True) + picked).value > 0.95
    )


def test_counted_episodes_give_the_exact_interval_with_or_without_an_audit():
    exact = exact_rate(90, 100)
    assert estimate_rate(successes=90, failures=4, takeovers=6) == exact.but(value=0.9)
    nearly = estimate_rate(
        successes=89, failures=10, unknown={True: 1}, labelled=audit(1, 0, flag=True)
    )
    assert (nearly.low, nearly.high) == pytest.approx((exact.low, exact.high), abs=0.01)


def test_episodes_that_nothing_speaks_for_widen_the_interval_both_ways():
    rate = estimate_rate(successes=45, failures=15, unknown={None: 40})
    assert (rate.value, rate.n) == (0.75, 60)
    assert (rate.low, rate.high) == (exact_rate(45, 100).low, exact_rate(85, 100).high)
    assert estimate_rate(successes=60, unknown={False: 40}).value == 0.6
    assert estimate_rate(takeovers=5, unknown={True: 95}) is None
    assert estimate_rate(takeovers=5).value == 0
