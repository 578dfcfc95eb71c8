from collections import Counter

import numpy as np
import pytest
from scipy.stats import pearsonr

from robot_flywheel.stats.rates import exact_rate
from robot_flywheel.trends import plateau
from robot_flywheel.trends.estimates import (
    Quarter,
    ReleaseRates,
    gap_trend,
    prediction,
    production_trend,
)


def rate(share, n=1000):
    return exact_rate(round(share * n), n)


def predicted(simulated, site):
    return prediction(
        [
            ReleaseRates(
                release="v", simulated=rate(a, 500), site=rate(b), source="trials", cycles=[1]
            )
            for a, b in zip(simulated, site, strict=True)
        ]
    )


def quarters(*site, n=1000, simulated=None):
    simulated = simulated or [1] * len(site)
    return [
        Quarter(cycle=at, release=f"v{at}", site=rate(real, n), simulated=rate(sim, 500))
        for at, (real, sim) in enumerate(zip(site, simulated, strict=True), 1)
    ]


def test_four_releases_give_a_correlation_and_three_do_not():
    simulated, site = [0.9, 0.93, 0.99, 0.96], [0.5, 0.6, 0.7, 0.9]
    found, oracle = predicted(simulated, site), pearsonr(simulated, site)
    assert found.correlation.value == pytest.approx(oracle.statistic)
    assert found.mmrv == pytest.approx(0.4 / 4)
    few = predicted(simulated[:3], site[:3])
    assert few.correlation is few.mmrv is None
    assert "there are 3" in few.summary


def test_a_simulator_that_passes_everything_predicts_nothing():
    found = predicted([0.996, 0.998, 1, 1], [0.6, 0.8, 0.9, 0.95])
    assert found.correlation is found.mmrv is None
    assert "99.6% to 100.0%, against 60.0% to 95.0% at the site" in found.summary


def test_noise_at_the_site_is_not_correlated():
    found = predicted([0.8, 0.9, 0.95, 1], [0.9, 0.901, 0.902, 0.903])
    assert (found.correlation, found.mmrv) == (None, 0)


@pytest.mark.parametrize(
    ("site", "n", "gap", "production", "since", "stalled"),
    [
        ((0.7, 0.9), 1000, "closing", "rising", 1, False),
        ((0.7, 0.9), 20, "unclear", "unclear", 1, False),
        ((0.9, 0.9), 1000, "unclear", "unclear", 1, False),
        ((0.7, 0.95, 0.86), 1000, "widening", "falling", 2, True),
        ((0.8, 0.83, 0.86), 1000, "closing", "rising", 1, False),
        ((0.6, 0.9, 0.91, 0.9), 1000, "plateau", "plateau", 2, True),
        ((0.6, 0.9, 0.91, 0.9), 80, "unclear", "unclear", 2, True),
    ],
)
def test_a_trend_respects_its_intervals(site, n, gap, production, since, stalled):
    of_gap, of_site = gap_trend(quarters(*site, n=n)), production_trend(quarters(*site, n=n))
    assert (of_gap.direction, of_site.direction) == (gap, production)
    assert (of_site.since, of_site.stalled) == (since, stalled)
    assert of_gap.change.value == pytest.approx(-of_site.change.value)


def test_a_gap_that_closes_as_simulation_falls_is_no_gain():
    record = quarters(0.8, 0.8, 0.8, simulated=[1, 0.95, 0.9])
    assert gap_trend(record).direction == "closing"
    assert production_trend(record).direction == "plateau"


def test_a_gap_that_is_gone_is_not_called_a_plateau():
    assert "has closed" in gap_trend(quarters(0.996, 0.997, 0.996)).summary


def test_wrong_trends_are_rare():
    rng = np.random.default_rng(100)

    def verdicts(*truth):
        draws = rng.binomial(500, truth, (1000, 3)) / 500
        return Counter(production_trend(quarters(*draw, n=500)).direction for draw in draws)

    level = verdicts(0.9, 0.9, 0.9)
    assert max(level["rising"], level["falling"]) <= 50
    assert level["plateau"] >= 600
    # 2.5% by construction, and two standard errors of the simulation.
    assert verdicts(0.85, 0.875, 0.9)["plateau"] <= 35


@pytest.mark.parametrize(
    ("check", "pointing", "clear"),
    [
        (plateau.agreement, ("outcome", 0.5, 0.667), ("outcome", 0.9, 0.667)),
        (plateau.annotators_on_hold, (["ana"], 3, 20), ([], 3, 20)),
        (plateau.biased_corrections, (12, 80), (2, 80)),
        (
            plateau.neglected,
            ("product", {"jar": 40, "can": 20}, {"jar": 4, "can": 76}),
            ("product", {"jar": 6, "can": 6}, {"jar": 16, "can": 64}),
        ),
        (
            plateau.thin_and_failing,
            ("product", ["jar"], {"jar": 30, "can": 900}, {"jar": 15, "can": 45}),
            ("product", ["jar"], {"jar": 90, "can": 900}, {"jar": 7, "can": 45}),
        ),
        (plateau.missed_failures, (rate(0.6, 20),), (rate(0.5, 4),)),
        (plateau.new_modes, ({"jam": 9}, 30), ({"jam": 1}, 6)),
        (plateau.delivered, ("corrections", 20, 80), ("corrections", 78, 80)),
        (plateau.backlog, (400, 80), (100, 80)),
        (plateau.overfit, (0.02, 0.09), (0.02, 0.03)),
    ],
)
def test_each_check_tells_its_cases_apart(check, pointing, clear):
    assert (check(*pointing).points, check(*clear).points) == (True, False)


def test_the_cause_with_most_signs_leads_and_no_evidence_is_not_a_clean_bill():
    signs = [plateau.agreement("outcome", 0.5, 0.667), plateau.backlog(400, 80)]
    said = plateau.weigh([*signs, plateau.overfit(0.02, 0.09)])
    assert said.startswith("Pointing to volume: 80 corrections were asked for, against 400")
    assert "Pointing to label quality: agreement on outcome is 0.50" in said
    assert said.endswith("The record holds no evidence on coverage.")
