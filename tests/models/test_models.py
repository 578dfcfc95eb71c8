from functools import partial

import numpy as np
import pytest
import torch
from threadpoolctl import threadpool_info

from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.cells.registry import load_cell
from robot_flywheel.config.training import Training
from robot_flywheel.episodes.channels import Channel, Channels
from robot_flywheel.errors import InputError
from robot_flywheel.evaluation.holdout import replay
from robot_flywheel.models.policy.balance import balanced
from robot_flywheel.models.policy.batches import BatchMix
from robot_flywheel.models.policy.export import from_checkpoint, to_checkpoint, to_onnx
from robot_flywheel.models.policy.side_by_side import side_by_side
from robot_flywheel.models.policy.train import train, untrained
from robot_flywheel.robot.release import load_release
from robot_flywheel.robot.runtime import OnnxPolicy
from robot_flywheel.sim.rollout import Run
from robot_flywheel.sim.scenes import Scenes
from tests.models.torch_policy import TorchPolicy, dataset, first_actions, shown

LINE = Channels(fps=10, observations={"x": Channel.of(x="m")}, action=Channel.of(y="m"))


def frames(slope, count=400, seed=0):
    x = np.random.default_rng(seed).normal(size=(count, 1))
    return dataset(LINE, shown(x, slope * x))


@pytest.fixture(scope="module")
def released(quick_demo):
    """The demo's fine-tuned release, and the torch network that it was made from."""
    project = quick_demo.demo.project
    checkpoint = project.objects.get(project.record().release("v2").checkpoint)
    return load_release(project.store, "v2"), from_checkpoint(checkpoint, project.settings.channels)


@pytest.mark.parametrize("real", [True, False])
def test_the_onnx_release_acts_as_the_torch_policy_does(released, real):
    release, network = released
    cell = load_cell("pick-place")
    onnx = release.policy if real else release.simulated
    attempts = Run(cell, onnx)(cell.draw(Scenes.numbered(20, "test")))
    decisions = replay(TorchPolicy(network, real), [one.episode for one in attempts])
    for attempt, decision in zip(attempts, decisions, strict=True):
        np.testing.assert_allclose(attempt.episode.action, decision.action, atol=1e-4, rtol=1e-4)
        np.testing.assert_allclose(attempt.episode.confidence, decision.confidence, atol=1e-4)


def test_training_sees_the_history_that_the_robot_does(quick_demo, released):
    release, network = released
    project = quick_demo.demo.project
    catalogue = ProjectData(project, project.record()).catalogue
    (episode,) = catalogue.episodes(catalogue.table.index[:1])
    trained_on = first_actions(network, dataset(network.channels, episode), real=True)
    np.testing.assert_allclose(replay(release.policy(), [episode])[0].action, trained_on, atol=1e-4)


def test_resetting_one_row_leaves_the_others_history(released):
    release, network = released
    rng = np.random.default_rng(0)
    first, second = (
        {
            key: np.tile(rng.normal(0, 0.01, len(channel.names)), (2, 1))
            for key, channel in network.channels.observations.items()
        }
        for _ in range(2)
    )
    policy, fresh = release.policy(), release.policy()
    for each in (policy, fresh):
        each.reset(np.ones(2, bool))
    policy.act(first)
    policy.reset(np.array([True, False]))
    action, unprimed = policy.act(second).action, fresh.act(second).action
    assert np.array_equal(action[0], unprimed[0])
    assert not np.allclose(action[1], unprimed[1])


def test_a_checkpoint_gives_back_the_release(released):
    release, network = released
    assert to_onnx(from_checkpoint(to_checkpoint(network), network.channels)) == release.weights


def test_one_network_learns_opposite_answers_for_simulation_and_the_site():
    sim, real = frames(1), frames(-1, seed=1)
    trained = train(untrained(LINE, sim, 0), BatchMix(sim, real, 0.25), Training(steps=500), 0)
    assert trained.real_fraction == 0.25
    for is_real, slope in ((0.0, 1), (1.0, -1)):
        action = first_actions(trained.network, sim, is_real)
        assert np.abs(action - slope * sim[:].windows[:, -1]).mean() < 0.15


def test_calibrated_frames_teach_what_to_do_at_the_site_but_do_not_count_as_real():
    sim = frames(1)
    mix = BatchMix(sim, calibrated=frames(-1, seed=1), calibrated_fraction=0.5)
    trained = train(untrained(LINE, sim, 0), mix, Training(steps=300), 0)
    action = first_actions(trained.network, sim, real=True)
    assert np.abs(action + sim[:].windows[:, -1]).mean() < 0.2
    assert trained.real_fraction == 0


def test_calibrated_frames_take_their_share_from_the_simulated_ones():
    some = frames(1)
    assert BatchMix(some, some, 0.4, some, 0.25).counts(100) == (35, 25, 40)
    assert BatchMix(some, some, 0.4, some, 0.9).counts(100) == (0, 60, 40)
    assert BatchMix(None, some, 0.4, some, 0.25).counts(100) == (0, 60, 40)
    assert BatchMix(some, some, 0.4, None, 0.25).counts(100) == (60, 0, 40)


def test_a_policy_that_has_seen_no_real_frame_ignores_where_it_is():
    sim = frames(1)
    trained = train(untrained(LINE, sim, 0), BatchMix(sim, None, 0.4), Training(steps=20), 0)
    assert trained.real_fraction == 0
    assert not trained.network.real_bias.any()


def test_a_seed_fixes_the_weights():
    real = frames(1)
    first, again, other = (
        to_checkpoint(
            train(untrained(LINE, real, 0), BatchMix(None, real), Training(steps=9), s).network
        )
        for s in (1, 1, 2)
    )
    assert first == again != other


def test_trainings_side_by_side_give_the_weights_of_taking_turns():
    sim, real = frames(1), frames(-1, seed=1)
    start, settings = untrained(LINE, sim, 0), Training(steps=40)
    jobs = [partial(train, start, BatchMix(sim, real, x), settings, 0, None) for x in (0.2, 0.6)]
    threads = torch.get_num_threads(), threadpool_info()
    together = [to_checkpoint(run.network) for run in side_by_side(jobs, settings.steps)]
    assert (torch.get_num_threads(), threadpool_info()) == threads
    assert together == [to_checkpoint(job().network) for job in jobs]
    assert together[0] != together[1]


def test_one_training_that_fails_stops_the_others():
    def broken(_):
        raise InputError("broken")

    real = frames(1)
    settings = Training(steps=10_000_000)
    endless = partial(train, untrained(LINE, real, 0), BatchMix(None, real), settings, 0, None)
    with pytest.raises(InputError, match="broken"):
        side_by_side([broken, endless], settings.steps)


def test_a_graph_holds_its_own_weights_and_nothing_of_where_it_was_made():
    sim = frames(1)
    observations = {"x": sim[:5].windows[:, -1]}
    for seed in (0, 1):
        network = untrained(LINE, sim, seed)
        graph = to_onnx(network)
        assert b".py" not in graph and b"robot_flywheel" not in graph
        policies = OnnxPolicy(graph), TorchPolicy(network, real=True)
        for policy in policies:
            policy.reset(np.ones(5, bool))
        np.testing.assert_allclose(*(one.act(observations).action for one in policies), atol=1e-5)


def test_with_real_frames_alone_validation_chooses_the_weights():
    real, contrary = frames(1), frames(-1)
    trained = train(
        untrained(LINE, real, 0), BatchMix(None, real), Training(steps=100), 0, contrary
    )
    assert trained.chosen_step == trained.steps[np.argmin(trained.validation_loss)] < 100


@pytest.mark.parametrize(("strength", "share"), [(0, 0.01), (1, 0.5)])
def test_balance_raises_a_rare_class_of_frame(strength, share):
    actions = (np.arange(1000) < 10).astype(np.float32)[:, None]
    weights = balanced(np.ones(1000), actions, 0 * actions, strength, 0)
    assert weights[:10].sum() / weights.sum() == pytest.approx(share)
