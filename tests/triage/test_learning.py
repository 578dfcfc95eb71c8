"""What triage learns from outcomes and from annotators' onsets."""

from dataclasses import replace

import numpy as np
import pytest

from robot_flywheel.annotation.experience import with_experience
from robot_flywheel.annotation.triage_pool import choose_episodes
from robot_flywheel.catalogue.value_model import known_outcomes
from robot_flywheel.config.settings import SplitSettings
from robot_flywheel.labels.ledger import Consensus
from robot_flywheel.stats.rates import auroc
from robot_flywheel.triage.explain import moments, standing_out
from robot_flywheel.triage.pool import Outcomes
from robot_flywheel.triage.score import score
from robot_flywheel.triage.signals import measure
from tests.episodes.made_up import episode
from tests.triage.pools import pool, reach
from tests.triage.test_pool import context_of

FIRST_HALF = np.arange(400) < 200


def subtle(known, seed=0, **columns):
    """A failure has one reading a little high, which is too ordinary for any signal."""
    failed = pool(len(known), seed).signals.features[:, 0] > 0.7
    told = {"failed": failed & known, "succeeded": ~failed & known, "checked": known}
    return pool(len(known), seed, **told | columns), failed


def test_episodes_with_no_outcome_are_ranked_by_those_with_one():
    made, failed = subtle(FIRST_HALF)
    made.signals.features[-1] = [-2, 0, 0, 0, 60]
    learnt, plain = (score(made, 0.05, 0, learns) for learns in (True, False))
    areas = [auroc(one.values[200:-1], failed[200:-1]) for one in (learnt, plain)]
    assert areas[0] > 0.95 > 0.7 > areas[1]
    assert learnt.flagged[-1], "a new kind of trouble still stands out"
    row = 200 + learnt.risk.values[200:].argmax()
    assert standing_out(made, learnt, row).startswith("It looks like episodes that failed.")


def test_earlier_outcomes_rank_a_cycle_that_has_none():
    made, failed = subtle(np.zeros(200, bool))
    old, _ = subtle(np.ones(200, bool), seed=1)
    ids, summaries = [f"old-{one}" for one in old.ids], old.signals.summaries
    earlier = Outcomes(ids, old.groups, [None] * 200, summaries, old.failed, old.checked)
    assert auroc(score(replace(made, earlier=earlier), 0.05, 0).values, failed) > 0.95


def test_the_successes_that_set_the_threshold_and_the_holdout_teach_nothing():
    made, failed = subtle(np.ones(400, bool), held_out=~FIRST_HALF)
    scores = score(made, 0.1, 0)
    assert scores.risk.outcomes == 200 - scores.thresholds["v1"].successes
    assert scores.flagged[~FIRST_HALF & ~failed].mean() == pytest.approx(0.1, abs=0.07)
    lying = replace(made, failed=made.failed ^ ~FIRST_HALF, succeeded=made.succeeded ^ ~FIRST_HALF)
    assert np.array_equal(score(lying, 0.1, 0).risk.values, scores.risk.values)


@pytest.mark.parametrize(
    ("made", "reason"),
    [
        (pool(400, failed=np.arange(400) % 4 == 0), "no better than the base rate"),
        (subtle(np.arange(400) < 20)[0], "it needs 30 outcomes"),
        (subtle(np.ones(400, bool), checked=np.zeros(400, bool))[0], "it needs 30 outcomes"),
    ],
    ids=["chance", "few", "only the robot's flag"],
)
def test_with_nothing_to_learn_the_score_is_the_signals(made, reason):
    scores = score(made, 0.05, 0)
    assert np.array_equal(scores.values, score(made, 0.05, 0, learns=False).values)
    assert reason in scores.risk.describe()


def onsets_of(episodes, failures, **columns):
    """The first `failures` of them failed."""
    made = pool(len(episodes), failed=np.arange(len(episodes)) < failures, **columns)
    made = replace(made, signals=measure(episodes))
    scores = score(made, 0.05, 0, learns=False)
    found = moments(made, scores, range(failures), lambda ids: [episodes[int(n)] for n in ids])
    return list(found.values())


def test_a_failure_that_shows_nothing_gets_the_onset_of_those_that_do():
    episodes = [reach(n, jolt=25 if 3 <= n < 20 else None) for n in range(80)]
    assert onsets_of(episodes, 20) == pytest.approx([25] * 20, abs=3)


def test_failures_that_begin_anywhere_each_keep_their_own_onset():
    jolts = [5 + 4 * n for n in range(16)]
    episodes = [reach(n, 80, jolt=jolts[n] if n < 16 else None) for n in range(60)]
    assert onsets_of(episodes, 16) == pytest.approx(jolts, abs=3)


def test_annotators_marks_outweigh_the_first_deviation():
    episodes = [reach(n, jolt=30 if n < 20 else None) for n in range(80)]
    marks = {str(n): 12 for n in range(10, 20)}
    assert onsets_of(episodes, 20, onsets=marks) == pytest.approx([12] * 20, abs=2)


@pytest.fixture
def context(tmp_path):
    """An episode fails if its first grip is high."""
    episodes = [episode(n) for n in range(150)]
    good = [bool(one.observations["observation.force"][0, 0] < 0.6) for one in episodes]
    return context_of(
        tmp_path, [replace(e, reported_success=g) for e, g in zip(episodes, good, strict=True)]
    )


def test_the_stage_reports_the_value_model_unless_it_is_switched_off(context):
    choice, table = choose_episodes(context, 20), context.data.catalogue.table
    assert choice.metrics["value_episodes"] == table["split"].ne("holdout").sum() < 150
    assert choice.metrics["value_start_skill"] > 0.3
    assert "The value model removes" in choice.details["value"]
    context.settings = context.settings.but(triage=context.settings.triage.but(learns=False))
    assert "value_episodes" not in choose_episodes(context, 20).metrics


def test_earlier_outcomes_and_marks_leave_out_the_holdout(context):
    data, table = context.data, context.data.catalogue.table
    data.consensus = dict.fromkeys(table.index, Consensus("failure", None, 2, False))
    usable = table.index[table["split"].ne("holdout")].tolist()
    assert known_outcomes(data).index.tolist() == usable
    made = with_experience(pool(10, ids=usable[:10]), data, data.channels.observations)
    assert (made.earlier.ids, list(made.onsets)) == (usable[10:], usable)


@pytest.mark.parametrize("start", [150, 100], ids=["between cycles", "within a cycle"])
def test_a_recording_that_gains_a_channel_is_still_triaged(context, start):
    wider = [episode(n, reported_success=n % 2 == 0) for n in range(200, 260)]
    for one in wider:
        one.observations["observation.current"] = one.action
    data = context.data
    data.consensus = dict.fromkeys(
        data.catalogue.table.index[:20], Consensus("failure", None, 2, False)
    )
    data.catalogue = data.catalogue.add(
        [("b", wider)], cycle=1, purpose="production", splits=SplitSettings()
    )
    context.cycle = context.cycle.but(rows=(start, 210))
    choice = choose_episodes(context, 20)
    assert choice.pool_size == 210 - start
    assert choice.metrics["value_episodes"] > 150
