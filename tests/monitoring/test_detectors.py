from itertools import product
from math import comb

import numpy as np
import pytest
from scipy import stats

from robot_flywheel.monitoring.budget import GAP_DAYS, Allowance, Calendar
from robot_flywheel.monitoring.likelihood_ratios import RISES, EventCounts, Histogram
from robot_flywheel.monitoring.novelty import Conditions
from robot_flywheel.monitoring.probation import Probation
from robot_flywheel.monitoring.signals import SHARES, Reading, Signals


def outcomes(rng, count, failing, robot="a", kind="can", first=0, a_day=6):
    return [
        Reading(row, str(rng.random()), row // a_day, "v1", robot, kind, rng.random(1) < failing)
        for row in range(first, first + count)
    ]


def mixed(*parts):
    return sorted((one for part in parts for one in part), key=lambda one: one.row)


def test_ranks_are_uniform_and_independent_whatever_the_values():
    rng, histogram = np.random.default_rng(100), Histogram.empty(3)
    draws = np.column_stack([rng.lognormal(0, 3, 3000), rng.integers(3, size=3000), np.ones(3000)])
    numbers = np.array([histogram.rank(one, rng.random(2)) for one in draws.astype("f")])
    for ranks in numbers.T:
        assert stats.kstest(ranks, "uniform").pvalue > 0.001
        assert stats.pearsonr(ranks[1:], ranks[:-1]).pvalue > 0.001


def test_ratios_of_an_event_average_one_over_every_possible_history():
    e_values = 0
    for history in product([False, True], repeat=6):
        tally = EventCounts()
        chance = stats.betabinom.pmf(sum(history), 6, 0.5, 0.5) / comb(6, sum(history))
        e_values += chance * np.prod([tally.observe(bad, RISES.sizes) for bad in history], axis=0)
    assert e_values == pytest.approx(1)


def test_ratios_of_a_number_average_one():
    ratios = [
        Histogram.empty(1).observe(np.ones(1, "f"), (0, uniforms / 320)) for uniforms in range(320)
    ]
    assert np.mean(ratios, axis=0) == pytest.approx(1)


@pytest.mark.parametrize(("a_day", "batches_a_day"), [(1, 1), (24, 24), (100_000, 24), (5000, 1)])
def test_a_years_alphas_come_to_the_budget_at_any_volume(a_day, batches_a_day):
    calendar, allowance, alphas = Calendar(), Allowance(), []
    for day in np.repeat(range(365), batches_a_day).tolist():
        calendar.cover([day])
        alphas.append(allowance.spend(a_day // batches_a_day, calendar, 1))
    assert 1 < sum(alphas) * (a_day // batches_a_day) < (365 + GAP_DAYS) / 365
    assert min(alphas) > 0.5 / (365 * a_day)


@pytest.mark.parametrize("a_day", [2, 20])
def test_false_alarms_keep_to_their_budget(a_day):
    rng, a_year, days = np.random.default_rng(101), 50, 365
    readings = mixed(
        outcomes(rng, days * a_day, 0.3, a_day=a_day),
        outcomes(rng, days * a_day, 0.05, robot="b", a_day=a_day),
    )
    signals = Signals()
    raised = sum(
        len(signals.add("success", readings[at : at + 2], a_year))
        for at in range(0, len(readings), 2)
    )
    allowed = a_year * SHARES["success"] * (days + GAP_DAYS) / 365
    assert allowed / 4 < raised < stats.poisson.ppf(0.99, allowed)


def test_a_fall_is_reported_once_with_its_robot_and_its_start():
    rng = np.random.default_rng(102)
    runs = []
    for _ in range(9):
        worn = outcomes(rng, 500, 0.05) + outcomes(rng, 500, 0.4, first=500)
        runs.append(Signals().add("success", mixed(worn, outcomes(rng, 1000, 0.05, "b")), 0.1))
    assert sum([change.robot for change in run] == ["a"] for run in runs) >= 7
    assert 485 < np.median([run[0].since for run in runs]) < 515
    assert np.median([run[0].until for run in runs]) < 560


def test_the_fleet_shows_what_no_one_robot_does():
    rng = np.random.default_rng(103)
    fleet = [
        outcomes(rng, 100, 0.05, robot) + outcomes(rng, 25, 0.2, robot, first=100)
        for robot in "abcdefghijkl"
    ]
    assert [change.robot for change in Signals().add("success", mixed(*fleet), 0.1)] == [None]


def test_more_of_a_hard_product_is_no_fall():
    rng = np.random.default_rng(104)
    readings = outcomes(rng, 500, 0.05) + outcomes(rng, 500, 0.5, kind="jar", first=500)
    assert not Signals().add("success", readings, 0.1)
    assert Signals().add("success", [one._replace(kind="") for one in readings], 0.1)


def test_probation_compares_like_with_like():
    rng = np.random.default_rng(105)
    earlier = outcomes(rng, 500, 0.05) + outcomes(rng, 100, 0.4, kind="box")

    def falls(readings, last_day=1000):
        return Probation.begin("v2", earlier, last_day, 1).add(readings)

    assert falls(outcomes(rng, 200, 0.3))
    assert not falls(outcomes(rng, 200, 0.3, first=600), last_day=99)
    assert not falls(outcomes(rng, 200, 0.9, kind="jar") + outcomes(rng, 500, 0.05))
    assert not falls(outcomes(rng, 500, 0.4, kind="box"))


def reported(days, dated=True):
    """The new values of a condition, given each day's."""
    conditions = Conditions()
    return [
        value
        for day, values in enumerate(days, 1)
        for one in values
        for _, value in conditions.add({"it": str(one)}, [], day, dated)
    ]


@pytest.mark.parametrize(("a_day", "first"), [(100, "1"), (20, "5")])
def test_a_lot_that_changes_daily_is_reported_once(a_day, first):
    for dated in (True, False):
        assert reported([[lot] * a_day for lot in range(14)], dated) == [first]


def test_a_lot_that_one_robot_finishes_late_is_reported_once():
    assert reported([[0] * 100] + [[lot, lot - 1] * 20 + [lot] * 60 for lot in range(1, 14)]) == [
        "1"
    ]


def test_each_product_is_reported_that_joins_the_usual_ones_or_follows_a_quiet_time():
    days = [["can"] * 100, ["can", "jar"] * 9, ["can", "tub"] * 9]
    assert reported(days) == reported(days, dated=False) == ["jar", "tub"]
    assert reported([["can"] * 100, *[["jar"] * 9] * 60, ["tub"] * 9]) == ["jar", "tub"]


def test_a_new_value_is_reported_once_and_a_typo_or_serial_number_never():
    conditions = Conditions()
    names = ["can", "box"] * 60 + ["cna"] + ["jar"] * 30
    news = [
        new
        for at, name in enumerate(names)
        for new in conditions.add(
            {"product": name, "serial": str(at // 3), "lot": str(at // 110)}, ["lot"]
        )
    ]
    assert news == [("product", "jar")]
    assert conditions.kind({"product": "can", "serial": "1"}, []) == '{"product": "can"}'
