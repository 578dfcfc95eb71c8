from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from robot_flywheel.triage.select import Pool, select
from robot_flywheel.triage.settings import TriageSettings


def pool(n=1000, **columns):
    everyone = np.ones(n, bool)
    usual = {
        "ids": [str(row) for row in range(n)],
        "failed": ~everyone,
        "confidence": np.full(n, np.nan),
        "features": np.random.default_rng(0).normal(size=(n, 5)),
        "auditable": everyone,
        "rankable": everyone,
        "correctable": everyone,
    }
    return Pool(**usual | columns)


def rows(picks, kind):
    return [int(pick.episode) for pick in picks if pick.kind == kind]


def test_failures_come_first_then_the_least_sure_and_a_few_others():
    confidence = np.linspace(1, 0, 1000)
    episodes = pool(failed=np.arange(1000) < 30, confidence=confidence, auditable=np.zeros(1000))
    picks = select(episodes, TriageSettings(), 0)
    assert rows(picks[:30], "failure") == list(range(30))
    assert rows(picks[30:72], "low confidence") == list(range(999, 957, -1))
    assert len(rows(picks[72:], "representative")) == 8
    assert [pick.correct for pick in picks] == [True] * 40 + [False] * 40
    assert picks[31].reason == "Its confidence, 0.001, is under the threshold of 0.5."


def test_the_audit_ignores_how_episodes_look():
    odd = np.arange(1000) % 2 == 1
    plain = select(pool(), TriageSettings(), 3)
    marked = select(pool(failed=odd, rankable=odd), TriageSettings(), 3)
    assert rows(plain, "audit") == rows(marked, "audit")
    assert Counter(pick.inclusion for pick in marked) == {None: 60, 0.02: 20}


def test_the_recorded_inclusion_is_the_real_one():
    episodes, settings = pool(10, failed=np.arange(10) < 3), TriageSettings(label_budget=8)
    drawn = [row for seed in range(500) for row in rows(select(episodes, settings, seed), "audit")]
    assert np.bincount(drawn) / 500 == pytest.approx(0.2, abs=0.06)


@pytest.mark.parametrize("seed", range(10))
def test_rare_kinds_are_not_crowded_out(seed):
    # Four kinds of 1%, each in one or two of 100 columns, whose units differ a millionfold.
    rng = np.random.default_rng(seed)
    kind = rng.permutation(np.repeat(range(5), [960, 10, 10, 10, 10]))
    features = rng.standard_t(8, (1000, 100))
    for rare, columns in enumerate([[0], [1], [2, 3], [4, 5]], 1):
        features[np.ix_(kind == rare, columns)] += 10
    features *= 10 ** rng.uniform(-3, 3, 100)
    episodes = pool(failed=np.ones(1000, bool), features=features)
    picks = select(episodes, TriageSettings(), seed)
    labelled = np.bincount(kind[rows(picks, "failure")], minlength=5)
    corrected = np.bincount(kind[[int(p.episode) for p in picks if p.correct]], minlength=5)
    assert min(*labelled, *corrected) >= 1
    assert min(labelled[0], corrected[0]) >= 20


@given(st.integers(0, 150), st.integers(1, 60), st.integers(0, 30), st.floats(0, 1), st.integers(0))
def test_budgets_and_eligibility_always_hold(n, labels, corrections, share, seed):
    rng = np.random.default_rng(seed)
    masks = ("failed", "auditable", "rankable", "correctable")
    episodes = pool(
        n,
        features=rng.choice([0, 1, np.nan, np.inf], (n, 3)),
        confidence=rng.choice([0.1, 0.9, np.nan], n),
        **{name: rng.random(n) < rng.random() for name in masks},
    )
    settings = TriageSettings(label_budget=labels, correction_budget=corrections, audit_share=share)
    picks = select(episodes, settings, seed)
    assert picks == select(episodes, settings, seed)
    available = {*np.flatnonzero(episodes.rankable), *rows(picks, "audit")}
    assert len({pick.episode for pick in picks}) == len(picks) == min(labels, len(available))
    assert sum(pick.correct for pick in picks) <= corrections
    for pick in picks:
        row = int(pick.episode)
        assert (episodes.auditable if pick.kind == "audit" else episodes.rankable)[row]
        assert not pick.correct or (episodes.correctable[row] and episodes.rankable[row])
