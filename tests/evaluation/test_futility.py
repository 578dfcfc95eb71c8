import numpy as np
import pytest

from robot_flywheel.evaluation.futility import end_of_trials, futility
from robot_flywheel.evaluation.pairs import Outcomes, Pair, Run
from robot_flywheel.evaluation.settings import EvaluationSettings
from robot_flywheel.outcomes.incidents import Incidents
from robot_flywheel.stats.forecast import Score, chance_of_gain, chance_of_verdict
from robot_flywheel.stats.sequential import GATE_WEIGHTS, e_value_after

GATE = EvaluationSettings()
CLEAN = Incidents(False, False, False)
GOOD, BAD = Run(True, CLEAN), Run(False, CLEAN)
WIN, LOSS, TIE = Pair((GOOD, BAD)), Pair((BAD, GOOD)), Pair((GOOD, GOOD))
LEVEL = [WIN, LOSS, *[TIE] * 18]


def outcomes(pairs, slices=(), tasks=()):
    return Outcomes.of(pairs, len(pairs[0].runs), slices, tasks)


def reason(stop):
    return stop and stop.reason


@pytest.mark.parametrize(
    ("score", "more"),
    [((0, 0, 200), 5000), ((1, 1, 50), 150), ((20, 20, 200), 450), ((30, 20, 100), 100)],
)
def test_the_forecast_matches_simulation(score, more):
    (wins, losses, pairs), rng = score, np.random.default_rng(0)
    rates = rng.dirichlet(np.array([wins, losses, pairs - wins - losses]) + 0.5, 3000)
    ends = rng.multinomial(more, rates)[:, :2] + (wins, losses)
    found = np.mean([e_value_after(*end, 1, GATE_WEIGHTS) >= np.log10(20) for end in ends])
    forecast = chance_of_verdict(Score(*score), more, 0.05, GATE_WEIGHTS)
    assert forecast == pytest.approx(found, rel=0.1, abs=0.01)
    gained = np.mean(rates[:, 0] - rates[:, 1] >= 0.01)
    assert chance_of_gain(Score(*score), 0.01) == pytest.approx(gained, abs=0.03)


def test_a_canary_ends_when_too_few_pairs_are_left_or_the_gain_is_too_small():
    assert futility(outcomes(LEVEL * 10), 5000, GATE) is None
    assert reason(futility(outcomes(LEVEL * 150), 2200, GATE)) == "no verdict"
    assert reason(futility(outcomes([TIE] * 1000), 10**6, GATE)) == "no gain"
    assert futility(outcomes(LEVEL * 150), 2200, GATE.but(futility=0)) is None


def test_a_canary_goes_on_while_a_veto_is_likely():
    pairs = LEVEL * 50 + [LOSS._replace(slices=frozenset({"jar"})), WIN] * 6
    assert futility(outcomes(pairs), 500, GATE)
    assert not futility(outcomes(pairs, ["jar"]), 500, GATE)


def test_a_settled_test_is_never_futile():
    assert futility(outcomes([WIN] * 10 + [TIE] * 9000), 10, GATE) is None


def test_level_trials_hand_over_unless_the_canary_is_short_or_absent():
    level = outcomes(LEVEL * 3)
    assert reason(end_of_trials(level, 140, 5000, GATE)) == "canary"
    assert end_of_trials(level, 140, 100, GATE) is None
    assert end_of_trials(level, 140, 0, GATE) is None
    assert reason(end_of_trials(outcomes(LEVEL * 8), 40, 0, GATE)) == "no verdict"


@pytest.mark.parametrize("lead", [WIN, LOSS])
def test_trials_go_on_while_a_verdict_is_near(lead):
    assert end_of_trials(outcomes(LEVEL * 3 + [lead] * 6), 134, 5000, GATE) is None


def test_trials_do_not_hand_over_a_doubt_about_an_incident_a_slice_or_a_task():
    def handed_over(more, *names):
        return end_of_trials(outcomes(LEVEL * 3 + more, *names), 130, 5000, GATE)

    grazed = Run(True, CLEAN._replace(near_miss=True))
    jar, can = frozenset({"jar"}), frozenset({"can"})
    apart = [LOSS._replace(slices=jar), WIN._replace(slices=can)] * 5
    assert handed_over(apart)
    assert not handed_over(apart, ["jar", "can"])
    assert not handed_over([Pair((grazed, GOOD))] * 5)
    assert handed_over([TIE._replace(slices=jar)], ["jar"])
    assert not handed_over([TIE._replace(slices=jar)], ["jar"], ["jar"])


def test_a_first_releases_trials_run_on():
    assert end_of_trials(outcomes([Pair((GOOD,)), Pair((BAD,))] * 90), 20, 0, GATE) is None
