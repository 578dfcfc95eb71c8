"""Whether the operators are the limit, and what follows. The outcomes are made up."""

import numpy as np
import pytest

from benchmarks.operators import share_called_limit
from robot_flywheel.annotation.batch_plan import plan_batch
from robot_flywheel.annotation.fewer_corrections import SPOT_CHECKS
from robot_flywheel.catalogue.operator_limit import operator_limit
from robot_flywheel.outcomes.rescue import rescue
from robot_flywheel.trends import plateau
from robot_flywheel.trends.summary import summarise_trends
from tests.triage.history import History

BOTH, NEITHER = ("can", True, True, False), ("can", False, False, False)
WIN, LOSS = ("can", True, False, False), ("can", False, True, False)
LEVEL = [BOTH] * 40 + [NEITHER] * 18 + [WIN, LOSS] * 2


def a_cycle(history, candidate, saved, scenes=40, trials=LEVEL):
    """Operators save some of the failures, and fail twice at the rest."""
    failed = history.produce("can", scenes, 10)
    history.open()
    history.correct(failed + failed[saved:], [n < saved for n in range(2 * scenes - saved)])
    return history.tried(candidate, trials)


def limit_of(history):
    return operator_limit(history.context("triage").data, history.record.cycles)


def test_the_trends_say_so_and_triage_asks_for_little_but_a_new_product(tmp_path):
    history = History(tmp_path)
    conclusion = a_cycle(history, "v2", saved=5)
    told = summarise_trends(history.context("promote"), {})
    assert told.figures["correction_success_rate"] == 5 / 40
    assert told.figures["second_attempt_success_rate"] == 2 / 20
    assert "12% (4% to 27%, 40 scenes)" in told.warnings["operators"]
    short = plateau.backlog(200, 5)
    assert plateau.weigh(plateau.with_operators([short], told.report.operator_limit)).startswith(
        "Pointing to the operators"
    )

    history.close(conclusion)
    history.produce("can", 25, 20)
    history.produce("jar", 10, 0)
    history.open()
    context = history.context("triage")
    plan, table = plan_batch(context), context.data.catalogue.table
    asked = table.loc[[pick.episode for pick in plan.choice.picks if pick.correct]]
    jars = asked["conditions"].str.contains("jar")
    assert (~jars).sum() == SPOT_CHECKS and not asked["reported_success"].any()
    assert jars.sum() >= 7


def test_it_ends_when_the_spot_checks_go_well(tmp_path):
    history = History(tmp_path)
    history.close(a_cycle(history, "v2", saved=5))
    history.close(a_cycle(history, "v3", saved=1, scenes=5))
    assert limit_of(history)
    history.close(a_cycle(history, "v4", saved=5, scenes=5))
    history.close(a_cycle(history, "v5", saved=5, scenes=5))
    assert not limit_of(history)


def test_corrections_that_mostly_fail_are_no_limit_while_they_bring_a_clear_gain(tmp_path):
    history = History(tmp_path)
    history.close(a_cycle(history, "v2", saved=5, trials=LEVEL + [WIN] * 30))
    assert not limit_of(history)
    history.close(a_cycle(history, "v3", saved=5))
    assert limit_of(history)


def test_a_rejections_scenes_are_still_corrected(tmp_path):
    history = History(tmp_path)
    history.close(a_cycle(history, "v2", saved=5))
    history.produce("can", 1, 9)
    history.produce("jar", 1, 9)
    history.open()
    history.close(history.tried("v3", [("jar", False, True, False)] * 14))
    history.produce("jar", 12, 40)
    history.open()
    context = history.context("triage")
    plan, table = plan_batch(context), context.data.catalogue.table
    assert plan.operator_limit and plan.remedy
    new = table.iloc[slice(*context.cycle.rows)]
    failed = new.index[~new["reported_success"] & new["split"].ne("holdout")]
    assert len(failed) > SPOT_CHECKS
    assert set(failed) <= {pick.episode for pick in plan.choice.picks if pick.correct}


@pytest.mark.parametrize(("saved", "is_limit"), [(36, False), (40, False), (20, True)])
def test_a_policy_that_fails_by_chance_does_not_make_good_operators_the_limit(saved, is_limit):
    trials = np.array([[1, 0], [0, 1]] * 36 + [[0, 0]] * 6)
    assert rescue([[n < saved] for n in range(40)], [trials]).is_limit == is_limit


def test_a_much_better_or_worse_candidate_does_not_flatter_the_policy():
    apart = np.array([[1, 0]] * 30 + [[0, 0]] * 9 + [[0, 1]])
    for trials in (apart, apart[:, ::-1]):
        assert rescue([[True]], [trials]).policy.value == 0.1
    assert rescue([[True]], []) is None and rescue([], [apart]) is None


@pytest.mark.parametrize(
    ("policy", "luck", "operators", "least", "most"),
    [
        (0.75, 0.1, 0.15, 0.6, 1),
        (0.75, 0.1, 0.45, 0, 0.03),
        (0.97, 0.1, 0.95, 0, 0),
    ],
)
def test_its_error_rates(policy, luck, operators, least, most):
    assert least <= share_called_limit(policy, luck, operators, runs=200) <= most
