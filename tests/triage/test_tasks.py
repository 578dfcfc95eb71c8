"""Triage within a task."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from robot_flywheel.episodes.channels import Channel, Channels
from robot_flywheel.episodes.episode import Origin
from robot_flywheel.episodes.lerobot.write import write_lerobot
from robot_flywheel.store.local import LocalStore
from robot_flywheel.triage.audit import draw
from robot_flywheel.triage.score import score
from robot_flywheel.triage.select import select
from robot_flywheel.triage.settings import TriageSettings
from tests.support import in_process
from tests.triage.pools import load, pool, reach


def mixed(sizes, seed=0, **columns):
    """Each task takes longer than the one before, and works in another place."""
    tasks = np.repeat(range(len(sizes)), sizes)
    noise = np.random.default_rng(seed).normal(size=(len(tasks), 5))
    features = noise + 10 + 10 * tasks[:, None]
    return pool(len(tasks), seed, features=features, tasks=list(map(str, tasks)), **columns), tasks


@pytest.mark.parametrize("rare", [1, 3, 8, 30])
def test_a_long_and_rare_task_raises_no_more_false_alarms_than_others(rare):
    pools = [mixed([200, 100, rare], seed) for seed in range(20)]
    flagged, tasks = np.array([score(one, 0.05, 0).flagged for one, _ in pools]), pools[0][1]
    assert flagged[:, tasks == 2].mean() < 0.1 and 0.02 < flagged.mean() < 0.07
    assert score(replace(pools[0][0], tasks=None), 0.05, 0).flagged[tasks == 2].mean() > 0.3


def test_an_episode_that_is_long_only_for_its_task_comes_first():
    made, _ = mixed([100, 100, 100])
    made.signals.features[0, -1] = 20
    assert score(made, 0.05, 0).values.argmax() == 0


def test_free_text_is_ranked_as_if_there_were_no_tasks():
    plain = pool(100)
    worded = replace(plain, tasks=[f"move it {n // 2} cm" for n in range(100)])
    assert np.array_equal(score(worded, 0.05, 0).values, score(plain, 0.05, 0).values)


def test_a_task_with_one_episode_is_still_judged_by_the_policys_confidence():
    made, _ = mixed([100, 1], confidence=np.append(np.linspace(0.8, 0.9, 100), 0.1))
    assert score(made, 0.05, 0).values.argmax() == 100


def test_each_task_has_its_part_of_the_labels_and_corrections():
    made, tasks = mixed([900, 80, 20], failed=np.arange(1000) % 4 == 0)
    settings = TriageSettings(label_budget=24, correction_budget=9, audit_share=0)
    picks = select(made, score(made, 0.05, 0), settings, 0, load)
    for chosen in (picks, [pick for pick in picks if pick.correct]):
        counts = Counter(tasks[int(pick.episode)] for pick in chosen)
        assert counts[0] > counts[1] >= counts[2] >= 2
    assert len(picks) == 24


def test_an_audit_gives_each_task_its_share_and_every_episode_the_same_chance():
    tasks, rng = np.repeat(range(3), [25, 10, 5]), np.random.default_rng(0)
    samples = [draw(np.arange(40), ["all"] * 40, 8, rng, tasks)[0].rows for _ in range(2000)]
    assert {tuple(np.bincount(tasks[rows])) for rows in samples} == {(5, 2, 1)}
    assert np.bincount(np.concatenate(samples)) / 2000 == pytest.approx([0.2] * 40, abs=0.035)


def test_the_command_ranks_within_a_task_and_names_it(tmp_path):
    episodes = [reach(n, origin=Origin(task="quick")) for n in range(30)]
    episodes += [reach(n, 160, origin=Origin(task="slow")) for n in range(30, 36)]
    episodes[7] = reach(7, pause=(20, 8), origin=Origin(task="quick"))
    episodes = [replace(one, action=one.observations["observation.state"]) for one in episodes]
    joints = Channel(names=("a", "b", "c"))
    channels = Channels(fps=10, observations={"observation.state": joints}, action=joints)
    write_lerobot(LocalStore(tmp_path), "", channels, episodes, "Job")
    queue = in_process("triage", tmp_path, "--budget", 4, "--json").json["queue"]
    assert (queue[0]["episode"], queue[0]["task"]) == (7, "quick")
    assert not any("unusually long" in one["reason"] for one in queue[1:])
    assert "episode 7, 'quick'" in in_process("triage", tmp_path).stdout
