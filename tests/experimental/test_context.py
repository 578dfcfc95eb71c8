"""The context-aware policy, where the right action depends on a bump that has long passed."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from robot_flywheel.config.training import Training
from robot_flywheel.episodes.channels import Channel, Channels
from robot_flywheel.episodes.episode import Episode
from robot_flywheel.errors import InputError
from robot_flywheel.evaluation.holdout import replay
from robot_flywheel.models.policy.batches import BatchMix
from robot_flywheel.models.policy.export import from_checkpoint, to_checkpoint, to_onnx
from robot_flywheel.models.policy.train import train, untrained
from robot_flywheel.robot.runtime import OnnxPolicy
from tests.models.torch_policy import TorchPolicy, dataset, first_actions

LINE = Channels(fps=10, observations={"x": Channel.of(x="m")}, action=Channel.of(push="N"))
BRIEFLY = Training(steps=5)


def bumped(index):
    rng = np.random.default_rng(index)
    mass, x = rng.uniform(1, 3), rng.normal(0, 0.01, (16, 1)).astype(np.float32)
    x[2] += mass
    action = np.where(np.arange(16) >= 2, mass, 2)[:, None].astype(np.float32)
    times, driven = np.arange(16) / 10, np.ones(16, bool)
    return Episode(index, times, {"x": x}, action, driven, scene_values={"mass": mass})


def frames(episodes, context=True):
    return dataset(LINE, *episodes, context=context)


SIMULATED = [bumped(n) for n in range(60)]
REAL = [replace(bumped(n), scene_values={}) for n in range(60, 70)]


@pytest.fixture(scope="module")
def network():
    sim, real = frames(SIMULATED), frames(REAL)
    start = untrained(LINE, sim, 0)
    return train(
        start, BatchMix(sim, real, 0.25), Training(steps=200, batch_size=64), 0, real
    ).network


def test_it_infers_a_value_from_long_ago_and_acts_on_it(network):
    fresh = [bumped(n) for n in range(100, 120)]
    truth = np.array([one.scene_values["mass"] for one in fresh])
    inferred = network.infer(torch.tensor(frames(fresh)[15::16].windows)).detach().numpy()
    acted = np.array([one.action[-1] for one in replay(OnnxPolicy(to_onnx(network)), fresh)])
    for values in (inferred, acted):
        assert np.abs(values[:, 0] - truth).mean() < 0.25 * truth.std()


def test_the_robot_remembers_what_training_saw_and_forgets_it_on_a_reset(network):
    trained_on = first_actions(network, frames(REAL[:1]), real=True)
    for policy in (OnnxPolicy(to_onnx(network)), TorchPolicy(network, real=True)):
        replay(policy, REAL[1:2])
        np.testing.assert_allclose(replay(policy, REAL[:1])[0].action, trained_on, atol=1e-4)


def test_a_checkpoint_says_what_it_infers(network):
    loaded = from_checkpoint(to_checkpoint(network), LINE)
    assert loaded.context == ("mass",)
    assert to_onnx(loaded) == to_onnx(network)


def test_values_are_unknown_for_real_frames_among_simulated_ones():
    mass = frames([REAL[0], SIMULATED[0]])[:].scene_values["mass"]
    assert np.isnan(mass).tolist() == [True] * 16 + [False] * 16


def test_a_plain_policy_trains_the_same_whether_or_not_frames_have_context():
    plain = frames(SIMULATED, context=False)
    start = untrained(LINE, plain, 0)
    first, second = (train(start, BatchMix(one), BRIEFLY, 0) for one in (plain, frames(SIMULATED)))
    assert to_checkpoint(first.network) == to_checkpoint(second.network)
    assert start.context == untrained(LINE, frames(REAL), 0).context == ()


def test_turning_context_off_under_a_policy_that_has_it_is_refused(network):
    with pytest.raises(InputError, match=r"infers mass. Turn pretrain\.context back on"):
        train(network, BatchMix(frames(SIMULATED, context=False)), BRIEFLY, 0)
