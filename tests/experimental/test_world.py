"""The world model, on a cart that moves as it was told a frame earlier."""

from types import SimpleNamespace

import numpy as np
import pytest

from robot_flywheel.catalogue.catalogue import Catalogue
from robot_flywheel.config.settings import Settings, SplitSettings
from robot_flywheel.config.world_model import WorldModelSettings
from robot_flywheel.episodes.channels import Channel, Channels
from robot_flywheel.episodes.episode import Episode, Origin
from robot_flywheel.experimental.imagined_rollouts import disagreement_limit, imagine
from robot_flywheel.experimental.world_model import Tape, open_loop_errors, train_world
from robot_flywheel.experimental.world_model_uses import imagined_samples, surprises
from robot_flywheel.store.local import LocalStore
from robot_flywheel.store.objects import Objects
from robot_flywheel.training_set.samples import Samples

CART = Channels(
    fps=10, observations={"x": Channel.of(x="m")}, action=Channel.of(v="m/s", light="1")
)
QUICK = WorldModelSettings(steps=40, rollouts=50)
SETTINGS = Settings(name="a", job="a", channels=CART, world_model=QUICK)


def drive(index, gain=0.1, jolt=0.0, takeover=30, frames=30):
    rng = np.random.default_rng(index)
    action = np.column_stack([rng.normal(size=frames), rng.random(frames) < 0.5])
    x = rng.normal() + gain * np.cumsum([0, action[0, 0], *action[:-2, 0]])[:frames]
    x[frames // 2 :] += jolt
    return Episode(
        index=index,
        timestamps=np.arange(frames) / 10,
        observations={"x": x[:, None].astype(np.float32)},
        action=action.astype(np.float32),
        takeover=np.arange(frames) >= takeover,
        origin=Origin(purpose="production"),
    )


def tape(indices, **how):
    return Tape.of([drive(index, **how) for index in indices], CART)


def catalogue_of(folder, episodes):
    empty = Catalogue.load(Objects(LocalStore(folder)), None)
    return empty.add([("a", episodes)], cycle=1, purpose="production", splits=SplitSettings())


@pytest.fixture(scope="module")
def model():
    return train_world(CART, tape(range(60)), None, 250, 0)


def test_it_predicts_unseen_episodes_far_better_than_naive_forecasts(model):
    errors = open_loop_errors(model, tape(range(100, 110)), 5)
    assert errors["model"] < 0.1 * errors["no_change"] < 0.1 * errors["constant_velocity"]
    assert open_loop_errors(model, tape([0]), 30) == {}


def test_it_answers_for_the_site_where_simulation_disagrees():
    model = train_world(CART, tape(range(60)), tape(range(60), gain=-0.1), 300, 0)
    errors = open_loop_errors(model, tape(range(100, 110)), 1)
    assert errors["model"] < 0.3 * errors["no_change"]


def test_a_label_steers_back_to_the_path_and_leaves_a_switch_alone(model):
    real = drive(100)
    rollouts, begun = imagine(model, CART, [(real, np.ones(30))], np.inf, QUICK, 0)
    assert len(rollouts) == begun == 50
    off, back = [], []
    for episode, imagined in rollouts:
        last = len(episode) - 1
        assert np.array_equal(episode.action[:-imagined], real.action[: last + 1 - imagined])
        assert episode.action[last, 1] == real.action[last, 1]
        off.append(episode.observations["x"][last, 0] - real.observations["x"][last, 0])
        back.append(episode.action[last, 0] - real.action[last, 0])
    # Four pushes act in all, and three have so far. Five of the six returning steps have time to.
    assert np.polyfit(off, back, 1)[0] == pytest.approx(-(4 / 3) / (5 * 0.1), rel=0.2)


def test_rollouts_are_cut_where_the_members_disagree(model):
    corrections, limit = [(drive(100), np.ones(30))], disagreement_limit(model, tape(range(90, 99)))
    gentle, wild = (
        sum(one.imagined for one in imagine(model, CART, corrections, limit, settings, 0)[0])
        for settings in (QUICK.but(push=0.1), QUICK.but(push=10))
    )
    assert wild < 0.4 * gentle


def test_imagined_frames_owe_nothing_to_the_holdout(tmp_path):
    episodes = [drive(n, takeover=10) for n in range(80)]
    first = catalogue_of(tmp_path, episodes)
    held = first.table["split"].eq("holdout").tolist()
    changed = [drive(n, jolt=9 * held[n], takeover=10) for n in range(80)]
    frames, figures = imagined_samples(SETTINGS, 0, [], first, {})
    again, same = imagined_samples(SETTINGS, 0, [], catalogue_of(tmp_path, changed), {})
    assert any(held)
    assert (Samples(frames.copy).digest, figures) == (Samples(again.copy).digest, same)
    assert figures["imagined_frames"] == Samples(frames.copy).frames
    driven = first.view("training").table["takeover_frames"].sum()
    assert sum(one.weights.sum() for one in frames) == pytest.approx(QUICK.imagined_weight * driven)


def test_nothing_is_imagined_without_a_correction_to_learn_from(tmp_path):
    corrected = [drive(n, takeover=10) for n in range(5)]
    catalogue = catalogue_of(tmp_path, [*corrected, *map(drive, range(5, 80))])
    frames, figures = imagined_samples(SETTINGS, 0, [drive(200)], catalogue, {}, chosen_ids=[])
    assert frames == []
    assert "world_error_10_model" in figures
    excluded = {one.id: SimpleNamespace(exclude=True) for one in corrected}
    assert imagined_samples(SETTINGS, 0, [], catalogue, excluded)[0] == []
    assert imagined_samples(SETTINGS, 0, [], catalogue_of(tmp_path, corrected), {}) == ([], {})


def test_an_episode_is_judged_by_a_model_that_never_saw_it(tmp_path):
    episodes = [drive(n) for n in range(40)]
    jolted = [drive(0, jolt=2), *episodes[1:]]
    before, after = (
        surprises(SETTINGS, 0, catalogue, catalogue.table.index, catalogue.table.index)
        for catalogue in [catalogue_of(tmp_path, one) for one in (episodes, jolted)]
    )
    assert after.argmax() == 0
    # The third has the same judge as the first. The second's judge learnt from the first.
    assert after[2] == before[2]
    assert after[1] != before[1]
