import pytest
from scipy.stats import ttest_1samp

from robot_flywheel.study.findings import Answer, effort_ratio, estimate, rows_of
from robot_flywheel.study.strategy import Step, Strategy, StrategyRun
from robot_flywheel.study.summary import markdown


def course(*rates, minutes=100):
    return StrategyRun(
        steps=[Step(success=x, human_minutes=n * minutes) for n, x in enumerate(rates)]
    )


def test_the_interval_is_students():
    values = [0.91, 0.95, 0.96, 0.90]
    found, expected = estimate(values), ttest_1samp(values, 0).confidence_interval()
    assert (found.low, found.high) == pytest.approx(tuple(expected))
    assert estimate([0.9]).low is None


def test_a_lead_is_paired_by_seed_at_the_last_cycle_that_all_played():
    ours = [course(0.4, 0.7, 0.9), course(0.6, 0.9, 0.99)]
    _, row = rows_of({"ours": ours, "theirs": [course(0.4, 0.6), course(0.6, 0.8, 0.96)]})
    assert (row.lead.low, row.lead.high) == pytest.approx((-0.1, -0.1))
    assert row.minutes_to_target == [None, 200]


def test_effort_is_set_against_the_best_rival_and_says_who_never_got_there():
    courses = {
        "ours": [course(0.5, 0.96), course(0.5, 0.9, 0.95)],
        "slow": [course(0.5, 0.6, 0.7, 0.8, 0.96)] * 2,
        "best": [course(0.5, 0.9, 0.97), course(0.5, 0.6, 0.7, 0.8, 0.9)],
    }
    found = effort_ratio(courses)
    assert (found.rival, found.ratio.value) == ("best", pytest.approx(0.5))
    told = markdown(Answer(question=5, title="Q", rows=rows_of(courses), effort=found))
    assert "0.50 (0.50 to 0.50) times" in told
    assert "had spent: best on 1." in told
    assert effort_ratio({"ours": [course(0.96, 0.97)], "best": [course(0.96, 0.97)]}) is None


def test_a_rival_that_never_arrives_is_not_the_best_for_having_spent_as_little():
    courses = {
        "ours": [course(0.5, 0.96)],
        "never": [course(0.5, 0.6, 0.7)],
        "at last": [course(0.5, 0.6, 0.96)],
    }
    assert effort_ratio(courses).rival == "at last"


@pytest.mark.parametrize(
    ("rates", "kept"),
    [
        ((0.5, 0.96), None),
        ((0.5, 0.96, 0.9, 0.9), 3),
        ((0.5, 0.6, 0.7, 0.8), None),
        ((0.5,) * 7, 5),
    ],
)
def test_a_strategy_plays_its_cycles_and_then_persists_until_the_target(rates, kept):
    part = course(*rates).as_far_as(Strategy(name="", cycles=2, persists=4))
    assert (part and len(part.steps)) == kept
