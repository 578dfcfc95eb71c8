from dataclasses import replace

import numpy as np
import pytest

from robot_flywheel.episodes.episode import SIGHT
from robot_flywheel.triage.score import SIGNALS, evidence, score
from robot_flywheel.triage.select import shortlist
from robot_flywheel.triage.signals import measure
from tests.triage.pools import pool, reach

COLUMN = SIGNALS.index("sight")
FRONT, WRIST = "observation.images.front", "observation.images.wrist"


def watched(number, dark=slice(0), filmed=True):
    episode, rng = reach(number), np.random.default_rng(100 + number)
    features = np.linspace(0, 3, len(episode))[:, None] + rng.normal(0, 0.3, (len(episode), 8))
    features[dark] = -3
    sight = np.float32(np.column_stack([np.ones(len(episode)), features]) * filmed)
    return replace(episode, observations=episode.observations | {SIGHT: sight})


def test_a_strange_picture_is_found_with_its_frame_however_brief_and_though_it_recurs():
    episodes = [watched(0, slice(17, 18)), watched(1, slice(25, None)), watched(2, filmed=False)]
    episodes += [watched(number) for number in range(3, 30)]
    some = pool(30, **measure(episodes, [FRONT])._asdict())
    scores = score(some, 0.05, 0)
    picks = shortlist(some, scores, 2, 0, lambda ids: [episodes[int(one)] for one in ids])
    assert {pick.episode: pick.frame for pick in picks} == {"0": 17, "1": 25}
    assert all("The camera front saw" in pick.reason for pick in picks)
    assert scores.sigmas[2, COLUMN] == 0


def test_pictures_change_no_other_signal_and_add_nothing_where_there_are_none():
    def scored(episodes, *cameras):
        return evidence(score(pool(12, **measure(episodes, cameras)._asdict()), 0.05, 0).sigmas)

    blind = scored([reach(number) for number in range(12)])
    partly = scored([watched(number, filmed=number < 4) for number in range(12)], FRONT)
    assert not blind[:, COLUMN].any()
    assert np.array_equal(blind[:, :COLUMN], partly[:, :COLUMN])


def test_a_small_change_in_the_second_camera_is_found_and_its_absence_is_not_one():
    def both(number):
        lively = watched(100 + number).observations[SIGHT] * np.float32([1, *[50] * 8])
        episode = watched(number, slice(25, None) if number == 0 else slice(0), number < 20)
        sight = np.hstack([lively, episode.observations[SIGHT]])
        return replace(episode, observations=episode.observations | {SIGHT: sight})

    episodes = [both(number) for number in range(30)]
    some = pool(30, **measure(episodes, [FRONT, WRIST])._asdict())
    scores = score(some, 0.05, 0)
    (pick,) = shortlist(some, scores, 1, 0, lambda ids: [episodes[int(one)] for one in ids])
    assert (pick.episode, pick.frame) == ("0", 25) and "The camera wrist saw" in pick.reason
    alone = [replace(e, observations={SIGHT: e.observations[SIGHT][:, :9]}) for e in episodes]
    front = score(pool(30, **measure(alone, [FRONT])._asdict()), 0.05, 0)
    assert scores.sigmas[20:, COLUMN] == pytest.approx(front.sigmas[20:, COLUMN])
