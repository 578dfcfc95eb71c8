import numpy as np
import pytest
from scipy.stats import binom

from robot_flywheel.evaluation.gate import rule
from robot_flywheel.evaluation.grading import grade
from robot_flywheel.evaluation.pairs import Outcomes, Pair, Run
from robot_flywheel.evaluation.regression_suite import Failure, suite_scenes
from robot_flywheel.evaluation.settings import EvaluationSettings, RegressionSettings
from robot_flywheel.evaluation.slices import slices_in, usual_slices
from robot_flywheel.outcomes.incidents import Incidents
from robot_flywheel.stats.power import power, power_statement
from robot_flywheel.stats.sequential import GATE_WEIGHTS, e_value_paths, lower_bound

GATE = EvaluationSettings()
CLEAN = Incidents(False, False, False)
GOOD, BAD, CRASH = Run(True, CLEAN), Run(False, CLEAN), Run(False, CLEAN._replace(collision=True))
WIN, TIE = Pair((GOOD, BAD)), Pair((GOOD, GOOD))


def ruled(pairs, slices=(), settings=GATE):
    return rule(Outcomes.of(pairs, len(pairs[0].runs), slices), settings)


def test_a_quick_win_waits_until_incidents_could_have_shown():
    early, later = ruled([WIN] * 12), ruled([WIN] * 40)
    assert (early.success.verdict, early.verdict) == ("better", "open")
    assert later.verdict == "promote"
    # The first count at which the mean of (1 + b / 9) ** n over b = 0.3, 0.6, 0.9 reaches 5.
    assert later.ready_at == 23


def test_a_sheet_that_records_no_incidents_is_judged_on_success():
    assert ruled([Pair((Run(True), Run(False)))] * 12).verdict == "promote"


def test_collisions_veto_a_win_that_was_already_settled():
    ruling = ruled([WIN] * 40 + [Pair((CRASH, BAD)), WIN] * 12)
    assert (ruling.success.verdict, ruling.verdict) == ("better", "reject")
    assert [one.describe() for one in ruling.vetoes] == ["collision, 12 against 0 in 64 scenes"]
    off = GATE.but(safety={"collision": None})
    assert ruled([WIN] * 40 + [Pair((CRASH, BAD)), WIN] * 12, settings=off).verdict == "promote"


def test_a_doubt_that_a_whole_plan_cannot_confirm_blocks_nothing():
    mixed = [WIN, WIN, Pair((CRASH, BAD)), Pair((BAD, CRASH)), Pair((CRASH, CRASH))] * 4
    pairs = [*mixed, Pair((CRASH, BAD)), TIE] * 9
    assert ruled(pairs).verdict == "open"
    assert ruled([*pairs, TIE, TIE]).verdict == "promote"


def test_one_slice_vetoes_and_more_slices_ask_for_more_evidence():
    pairs = [WIN] * 60 + [Pair((BAD, GOOD), frozenset({"jar"}))] * 8
    assert [one.name for one in ruled(pairs, ["jar"]).vetoes] == ["jar"]
    assert ruled(pairs, ["jar", *"abcdef"]).verdict == "promote"


def test_staged_scenes_never_promote():
    assert ruled([WIN._replace(fresh=False)] * 300).success.pairs == 0


def test_a_first_release_is_held_to_the_thresholds():
    assert ruled([Pair((GOOD,))] * 20).verdict == "promote"
    grazes = Pair((Run(True, CLEAN._replace(damage=True)),))
    assert ruled([Pair((GOOD,)), grazes] * 20).verdict == "reject"


def test_equal_candidates_are_vetoed_within_the_promise():
    rng, vetoed = np.random.default_rng(0), 0
    for _ in range(200):
        slices = {str(one): rng.random(400) < 0.5 for one in range(6)}
        draws = (rng.random((400, 2)) < 0.7) * 1.0, (rng.random((400, 2, 3)) < 0.2) * 1.0
        vetoed += bool(rule(Outcomes(*draws, slices, np.ones(400, bool)), GATE).vetoes)
    assert 0 < vetoed < 20


@pytest.mark.parametrize("paired", [True, False])
def test_a_plans_power_matches_simulation(paired):
    draws = np.random.default_rng(0).random((2, 3000, 60))
    ours = (draws[0] < 0.8) * 1.0
    e_values = (
        e_value_paths(ours - (draws[1] < 0.6), weights=GATE_WEIGHTS)
        if paired
        else e_value_paths(ours, 0.6)
    )
    found = (e_values.better.max(axis=1) >= np.log10(20)).mean()
    assert power(0.6, 0.8, 60, 0.05, paired) == pytest.approx(found, abs=0.025)


def test_power_is_stated_for_any_incumbent():
    assert power_statement(0.6, 200, 0.05, True).endswith("97% for one at 80%.")
    assert "for one at 99%" in power_statement(0.98, 200, 0.05, True)


@pytest.mark.parametrize(("successes", "n"), [(9, 10), (70, 75), (950, 1000)])
def test_the_lower_bound_is_a_little_under_the_exact_one(successes, n):
    assert 1e-4 < binom.sf(successes - 1, n, lower_bound(successes, n, 0.05)) < 0.05


def test_a_level_needs_both_success_and_few_incidents_and_names_its_conditions():
    def runs(run, count, product):
        return [Pair((run,), slices_in({"product": product, "line": "A"}))] * count

    found = grade(runs(GOOD, 400, "can") + runs(GOOD, 20, "box") + runs(BAD, 5, "jar"), "", GATE)
    assert found.level == "autonomous"
    assert {name: one.level for name, one in found.conditions.items()} == {
        "line=a": "autonomous",
        "product=box": "supervised",
        "product=can": "autonomous",
        "product=jar": "shadow",
    }
    grazed = Run(True, CLEAN._replace(collision=True))
    assert grade(runs(GOOD, 400, "can") + runs(grazed, 20, "can"), "", GATE).level == "supervised"
    assert grade([], "", GATE).level == "shadow"


def test_serial_numbers_and_constants_give_no_slices():
    episodes = [slices_in({"lot": str(n), "line": "a", "shift": "dn"[n % 2]}) for n in range(50)]
    assert usual_slices(episodes) == ["shift=d", "shift=n"]


def test_the_suite_grows_by_cycles_keeps_its_scenes_and_takes_the_modes_by_turns():
    def failures(cycle):
        modes = ["slipped"] * 5 + ["crushed"]
        return [Failure(f"{cycle}{n}", cycle, f"s{cycle}{n}", "", m) for n, m in enumerate(modes)]

    settings = RegressionSettings(added_a_cycle=2, max_failures=4)
    every = [one for cycle in range(3) for one in failures(cycle)]
    grown = [[one.setup[-2:] for one in suite_scenes(every[: 6 * n], settings)] for n in (1, 2, 3)]
    assert grown == [["00", "05"], ["00", "05", "10", "15"], ["10", "15", "20", "25"]]


def test_a_lead_that_was_lost_promotes_nothing():
    level, routed = (ruled([WIN] * 16 + [Pair((BAD, GOOD)), TIE] * n) for n in (16, 92))
    assert (level.success.verdict, level.verdict) == ("better", "open")
    assert (routed.success.verdict, routed.verdict) == ("worse", "reject")
