"""A world model's surprise, as a signal."""

import numpy as np

from robot_flywheel.annotation.triage_pool import choose_episodes
from robot_flywheel.config.world_model import WorldModelSettings
from robot_flywheel.triage.explain import standing_out
from robot_flywheel.triage.score import SIGNALS, evidence, score
from tests.episodes.made_up import episode
from tests.triage.pools import pool
from tests.triage.test_pool import context_of


def test_surprise_is_enough_by_itself_and_is_put_in_words():
    episodes = pool(300, surprise=np.array([12, *np.linspace(0.8, 1.2, 299)]))
    scores = score(episodes, 0.05, 0)
    assert scores.flagged[0]
    assert scores.values.argmax() == 0
    assert "did not expect, by 12.0 times" in standing_out(episodes, scores, 0)


def test_with_no_world_model_it_adds_nothing():
    assert not evidence(score(pool(300), 0.05, 0).sigmas)[:, SIGNALS.index("surprise")].any()


def test_a_cycle_uses_it_when_asked_or_says_why_not(tmp_path):
    asked = WorldModelSettings(surprise=True, steps=10)
    context = context_of(tmp_path, [episode(n, reported_success=True) for n in range(150)])
    without = choose_episodes(context, 5).metrics["score_threshold"]
    context.settings = context.settings.but(world_model=asked)
    assert choose_episodes(context, 5).metrics["score_threshold"] > without
    context.cycle = context.cycle.but(rows=(0, 10))
    assert "surprise" in choose_episodes(context, 5).details
