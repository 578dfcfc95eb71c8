"""The value model, on made-up episodes whose true chances are known."""

from dataclasses import replace

import numpy as np
import pytest

from robot_flywheel.episodes.episode import Episode, Origin
from robot_flywheel.errors import InputError
from robot_flywheel.value import sample
from robot_flywheel.value.model import ValueModel


def carry(index, task=None, release=None):
    """A load of over 0.7 is dropped at frame 6. A long way takes twice the frames."""
    rng = np.random.default_rng(index)
    load, far = rng.random(), rng.random() < 0.5
    frames = 20 if far else 10
    state = np.tile([load, far, 1.0], (frames, 1)) + rng.normal(0, 0.01, (frames, 3))
    state[6:, 2] -= load > 0.7
    episode = Episode(
        index=index,
        timestamps=np.arange(frames) / 10,
        observations={"observation.state": state.astype(np.float32)},
        action=np.zeros((frames, 1), np.float32),
        takeover=np.zeros(frames, bool),
        origin=Origin(task=task, release=release),
    )
    return episode, load <= 0.7


def starts(model, outcomes):
    return np.array([value.chance[0] for value in model.predict(one for one, _ in outcomes)])


@pytest.fixture(scope="module")
def model():
    return ValueModel(map(carry, range(150)), 0)


def test_new_episodes_get_their_chance_and_their_time(model):
    new = [carry(index) for index in range(1000, 1100)]
    assert np.mean((starts(model, new) > 0.5) == [good for _, good in new]) > 0.9
    good = [one for one, success in new if success]
    seconds = np.array([value.seconds[0] for value in model.predict(good)])
    # Guessing one duration for all would be 0.5 s out.
    assert np.abs(seconds - [one.timestamps[-1] for one in good]).mean() < 0.2
    assert model.metrics()["value_start_skill"] > 0.7


def test_a_frame_sees_neither_its_own_action_nor_the_future(model):
    episode = replace(carry(1000)[0], known_as="ep-1")
    state, action = episode.observations["observation.state"].copy(), episode.action.copy()
    state[5:], action[4:] = -1, 9
    other = replace(episode, observations={"observation.state": state}, action=action)
    whole, changed, cut = model.predict([episode, other, episode.part(0, 5)])
    assert list(whole.chance[:5]) == list(changed.chance[:5]) == list(cut.chance)
    assert list(whole.chance) != list(changed.chance)


def test_an_episodes_own_outcome_does_not_reach_its_prediction():
    outcomes = [carry(index) for index in range(60)]
    flipped = [(outcomes[0][0], not outcomes[0][1]), *outcomes[1:]]
    told, misled = (starts(ValueModel(one, 0), outcomes) for one in (outcomes, flipped))
    assert told[0] == misled[0]
    assert list(told) != list(misled)


def test_it_is_unused_for_a_task_whose_outcomes_are_chance():
    coin = np.random.default_rng(0).random(100) < 0.7
    tossed = [(carry(200 + at, "toss")[0], good) for at, good in enumerate(coin)]
    model = ValueModel([*(carry(index, "Carry") for index in range(100)), *tossed], 0)
    carried, toss = model.predict([carry(999, "carry ")[0], tossed[0][0]])
    assert carried.chance is not None
    assert toss.chance is None
    assert "for 'toss' is unused: it is no better than the base rate" in model.describe()
    assert [model.metrics()[f"task/{name}/value_used"] for name in ("carry", "toss")] == [1, 0]


def test_knowing_which_release_ran_is_no_skill():
    draws = np.random.default_rng(0).random(200)
    episodes = [carry(at, release=f"v{1 + at // 100}")[0] for at in range(200)]
    model = ValueModel(zip(episodes, draws < np.repeat([0.1, 0.9], 100), strict=True), 0)
    assert model.validation_of(None).chance.unused


def test_a_tenth_of_outcomes_wrong_and_a_tenth_missing_do_little_harm():
    outcomes = [carry(index) for index in range(200)]
    told = [
        (one, None if at % 10 == 0 else good != (at % 10 == 1))
        for at, (one, good) in enumerate(outcomes)
    ]
    model = ValueModel(told, 0)
    assert model.metrics()["value_episodes"] == 180
    assert np.mean((starts(model, outcomes) > 0.5) == [good for _, good in outcomes]) > 0.85


@pytest.mark.parametrize(
    ("count", "reason"), [(0, "no episode has an outcome"), (9, "it needs 30 outcomes")]
)
def test_too_few_outcomes_give_a_reason_and_no_value(count, reason):
    model = ValueModel(map(carry, range(count)), 0)
    assert list(model.predict([carry(0)[0]])) == [(None, None)]
    assert reason in model.describe()


def test_with_no_failures_the_time_is_still_learnt():
    (value,) = ValueModel(((carry(at)[0], True) for at in range(60)), 0).predict([carry(99)[0]])
    assert value.chance is None
    assert value.seconds[0] == pytest.approx(carry(99)[0].timestamps[-1], abs=0.3)


def test_other_channels_are_refused(model):
    episode, _ = carry(0)
    with pytest.raises(InputError, match="other channels"):
        list(model.predict([replace(episode, action=episode.action[:, :0])]))


def test_the_sample_is_bounded_even_and_stops_at_a_takeover(monkeypatch):
    monkeypatch.setattr(sample, "MOST_NUMBERS", 16 * 1000)
    episodes = (carry(index)[0] for index in range(600))
    outcomes = ((replace(one, takeover=one.timestamps > 0.75), True) for one in episodes)
    taken = sample.sample_frames(outcomes, np.random.default_rng(0))
    assert taken.rows.shape == (1000, 16)
    assert taken.rows[:, -1].max() == pytest.approx(0.7)
    assert not any(one.success for one in taken.known)
    assert np.mean(taken.episode[~taken.first] < 300) == pytest.approx(0.5, abs=0.08)
