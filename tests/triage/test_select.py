from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from robot_flywheel.triage.audit import KNOWN
from robot_flywheel.triage.score import score
from robot_flywheel.triage.select import select
from robot_flywheel.triage.settings import TriageSettings
from tests.triage.pools import load, pool

ROWS = np.arange(1000)


def triage(episodes, seed=0, **given):
    settings = TriageSettings(**given)
    return select(episodes, score(episodes, settings.false_alarm_rate, seed), settings, seed, load)


def rows(picks, kind):
    return [int(pick.episode) for pick in picks if pick.kind == kind]


def test_failures_come_first_then_suspects_the_unsure_and_a_few_others():
    episodes = pool(failed=ROWS < 30, confidence=np.linspace(1, 0, 1000), auditable=ROWS < 0)
    picks = triage(episodes, false_alarm_rate=0.02)
    kinds = [pick.kind for pick in picks]
    order = ["failure", "suspect", "low confidence", "representative"]
    assert list(dict.fromkeys(kinds)) == order
    assert kinds == sorted(kinds, key=order.index)
    assert sorted(rows(picks, "failure")) == list(range(30))
    assert min(rows(picks, "low confidence")) >= 500
    assert kinds.count("representative") == 8
    assert [pick.correct for pick in picks] == [True] * 40 + [False] * 40
    assert [pick.failed for pick in picks] == [True] * 30 + [False] * 50
    assert [pick.frame is not None for pick in picks] == [True] * 72 + [False] * 8


def test_a_flood_of_logged_failures_leaves_room_for_one_that_the_robot_missed():
    episodes = pool(failed=ROWS < 500, checked=ROWS < 0, auditable=ROWS < 0)
    episodes.signals.features[999, -1] = 60
    (pick,) = [pick for pick in triage(episodes, false_alarm_rate=0.01) if pick.episode == "999"]
    assert (pick.kind, pick.failed) == ("suspect", None)
    assert "It took 60.0 s, which is unusually long." in pick.reason


def test_failures_that_the_robot_took_for_successes_are_corrected_however_plain_they_look():
    picks = triage(pool(failed=ROWS >= 0, unnoticed=ROWS < 10))
    assert sum(pick.correct and int(pick.episode) < 10 for pick in picks) >= 4


def test_with_no_outcomes_the_highest_scores_are_picked():
    episodes = pool(succeeded=ROWS < 0, checked=ROWS < 0, auditable=ROWS < 0)
    episodes.signals.hesitation_s[[5, 6]] = 20, 30
    picks = triage(episodes)
    assert rows(picks, "high score")[:2] == [6, 5]
    assert not rows(picks, "suspect")


def test_other_work_takes_only_the_places_that_this_periods_failures_leave():
    low_priority = ROWS >= 300
    for own, others in ((60, 0), (40, 14)):
        episodes = pool(
            failed=(own > ROWS) | (ROWS >= 400), low_priority=low_priority, auditable=ROWS < 0
        )
        episodes.signals.hesitation_s[300:400] = 30
        picks = triage(episodes, label_budget=60)
        failures = np.array(rows(picks, "failure"))
        assert (len(failures), low_priority[failures].sum()) == (54, others)
        assert sum(low_priority[int(pick.episode)] for pick in picks) == others
        assert [int(pick.episode) < own for pick in picks if pick.correct] == [True] * 40


def test_the_audit_ignores_how_episodes_look_and_gives_no_hint():
    odd = ROWS % 2 == 1
    plain, marked = triage(pool(), 3), triage(pool(failed=odd, held_out=~odd), 3)
    assert rows(plain, "audit") == rows(marked, "audit")
    assert Counter(pick.inclusion for pick in marked) == {None: 60, 0.02: 20}
    assert {(pick.frame, pick.failed) for pick in marked if pick.inclusion} == {(None, None)}


def test_the_recorded_inclusion_is_the_real_one():
    episodes, settings = pool(10, labelled=ROWS[:10] > 0), TriageSettings(label_budget=8)
    scores = score(episodes, 0.05, 0)
    batches = [select(episodes, scores, settings, seed, load) for seed in range(500)]
    drawn = [row for picks in batches for row in rows(picks, "audit")]
    assert np.bincount(drawn) / 500 == pytest.approx(0.2, abs=0.06)


def test_nothing_about_a_holdout_changes_the_batch():
    held_out, failed = ROWS % 5 == 0, ROWS % 30 == 1
    plain = pool(held_out=held_out, failed=failed)
    changed = pool(held_out=held_out, failed=failed | held_out)
    changed.signals.features[held_out] *= 50
    changed.signals.hesitation_s[held_out] = 9
    assert triage(plain) == triage(changed)
    assert score(plain, 0.05, 0).thresholds == score(changed, 0.05, 0).thresholds


@pytest.mark.parametrize("seed", range(10))
def test_rare_kinds_are_not_crowded_out(seed):
    # Four kinds of 1%, each in one or two of 100 columns, whose units differ a millionfold.
    rng = np.random.default_rng(seed)
    kind = rng.permutation(np.repeat(range(5), [960, 10, 10, 10, 10]))
    features = rng.standard_t(8, (1000, 100))
    for rare, columns in enumerate([[0], [1], [2, 3], [4, 5]], 1):
        features[np.ix_(kind == rare, columns)] += 10
    features *= 10 ** rng.uniform(-3, 3, 100)
    picks = triage(pool(failed=ROWS >= 0, features=features), seed)
    labelled = np.bincount(kind[rows(picks, "failure")], minlength=5)
    corrected = np.bincount(kind[[int(p.episode) for p in picks if p.correct]], minlength=5)
    assert min(*labelled, *corrected) >= 1
    assert min(labelled[0], corrected[0]) >= 15


@given(st.integers(1, 150), st.integers(1, 60), st.integers(0, 30), st.floats(0, 1), st.integers(0))
def test_budgets_and_eligibility_always_hold(n, labels, corrections, share, seed):
    rng = np.random.default_rng(seed)
    masks = ("failed", "succeeded", "checked", "held_out", "labelled", "auditable", "correctable")
    masks += ("unnoticed", "low_priority")
    episodes = pool(
        n,
        groups=rng.choice(["v1", "v2"], n).tolist(),
        strata=rng.choice(["yes", "no", KNOWN], n).tolist(),
        features=rng.choice([0, 1, np.nan, np.inf], (n, 3)),
        confidence=rng.choice([0.1, 0.9, np.nan], n),
        **{name: rng.random(n) < rng.random() for name in masks},
    )
    budgets = {"label_budget": labels, "correction_budget": corrections, "audit_share": share}
    picks = triage(episodes, seed, false_alarm_rate=0.2, **budgets)
    assert picks == triage(episodes, seed, false_alarm_rate=0.2, **budgets)
    available = {*np.flatnonzero(episodes.rankable), *rows(picks, "audit")}
    assert len({pick.episode for pick in picks}) == len(picks) == min(labels, len(available))
    assert sum(pick.correct for pick in picks) <= corrections
    for pick in picks:
        row = int(pick.episode)
        assert (episodes.auditable if pick.kind == "audit" else episodes.rankable)[row]
        assert not pick.correct or (episodes.correctable[row] and not episodes.held_out[row])


def test_random_picks_and_their_corrections_ignore_how_episodes_look():
    picks = triage(pool(failed=ROWS < 100), failures_first=False)
    corrected = [int(pick.episode) for pick in picks if pick.correct]
    assert (len(rows(picks, "audit")), len(corrected)) == (80, 40)
    assert sum(row < 100 for row in corrected) < 12
