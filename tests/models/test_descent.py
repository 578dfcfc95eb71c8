import copy

import pytest
import torch

from robot_flywheel.cells.registry import load_cell
from robot_flywheel.models.policy.descent import adamw, by_autograd, by_hand
from robot_flywheel.models.policy.network import MEMBERS, Network


@pytest.fixture
def batch():
    torch.manual_seed(0)
    network = Network(load_cell("pick-place").channels)
    with torch.no_grad():
        for bias in (*network.biases, network.real_bias):
            bias.normal_(0, 0.3)
    real = (torch.arange(32)[:, None] >= 20).float()
    features = torch.randn(MEMBERS, 32, len(network.feature_mean))
    return network, real, features, 0.3 * torch.randn(MEMBERS, 32, 6)


def test_gradients_by_hand_are_autograds(batch):
    network, real, *arrays = batch
    twin = copy.deepcopy(network)
    assert by_hand(network, real)(*arrays) == pytest.approx(by_autograd(twin, real)(*arrays), 1e-5)
    for ours, theirs in zip(network.parameters(), twin.parameters(), strict=True):
        torch.testing.assert_close(ours.grad, theirs.grad, atol=1e-7, rtol=1e-4)


def test_the_update_is_torchs_adamw(batch):
    network, real, *arrays = batch
    twin = copy.deepcopy(network)
    descend, optimiser = (
        adamw(network, 0.5),
        torch.optim.AdamW(twin.parameters(), 0.01, fused=True, weight_decay=0.5),
    )
    for _ in range(3):
        for one in (network, twin):
            by_autograd(one, real)(*arrays)
        descend(0.01)
        optimiser.step()
    for ours, theirs in zip(network.parameters(), twin.parameters(), strict=True):
        torch.testing.assert_close(ours, theirs)
