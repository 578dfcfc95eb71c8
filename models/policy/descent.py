"""One step of descent on a policy's loss: its gradient, and the update."""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor

from robot_flywheel.models.policy.network import MEMBERS, SMOOTH_WITHIN, Network

Gradients: TypeAlias = Callable[[Tensor, Tensor], float]
"""Sets each parameter's `grad` from a batch's features and targets, and returns its loss."""

INPUT_PENALTY = 2e-3
"""On each input that the first layer uses at all. A few dozen corrections leave room to tell
episodes apart by any stray input, and this makes the network look for the few that matter."""


def gradients_of(network: Network, real: Tensor) -> Gradients:
    """`real` is (B, 1), and says which frames of every batch are real."""
    is_plain = type(network) is Network and real.device.type == "cpu"
    return (by_hand if is_plain else by_autograd)(network, real)


def by_autograd(network: Network, real: Tensor) -> Gradients:
    def gradients(features: Tensor, targets: Tensor) -> float:
        loss = network.loss(features, real, targets)
        network.zero_grad()
        (loss + INPUT_PENALTY * network.weights[0].norm(dim=2).sum() / MEMBERS).backward()
        return float(loss.detach())

    return gradients


def by_hand(network: Network, real: Tensor) -> Gradients:
    """On matrices this small, autograd's bookkeeping and torch's BLAS double the time."""
    parameters = [*network.weights, *network.biases, network.real_bias]
    grads = [np.zeros(one.shape, np.float32) for one in parameters]
    for parameter, grad in zip(parameters, grads, strict=True):
        parameter.grad = torch.from_numpy(grad)
    w1, w2, w3, b1, b2, b3, b_real = (one.detach().numpy() for one in parameters)
    dw1, dw2, dw3, db1, db2, db3, db_real = grads
    # A bias is the weight of an input that is always 1, or that is 1 on real frames.
    constants = np.hstack([np.ones_like(real.numpy()), real.numpy()])
    ones = constants[:, :1].T.copy()

    def gradients(features: Tensor, targets: Tensor) -> float:
        x = features.numpy()
        first = x @ w1
        first += constants @ np.concatenate([b1, b_real], axis=1)
        first *= (first_is_on := first > 0)
        second = first @ w2
        second += b2
        second *= (second_is_on := second > 0)
        miss = second @ w3 + b3 - targets.numpy()
        slope = np.clip(miss / SMOOTH_WITHIN, -1, 1)
        loss = np.mean(slope * (miss - slope * (SMOOTH_WITHIN / 2)))

        back = slope / miss.size
        for inputs, weights, is_on, dw, db in (
            (second, w3, second_is_on, dw3, db3),
            (first, w2, first_is_on, dw2, db2),
        ):
            np.matmul(inputs.mT, back, out=dw)
            np.matmul(ones, back, out=db)
            back = back @ weights.mT
            back *= is_on
        np.matmul(x.mT, back, out=dw1)
        db1[:], db_real[:] = np.split(constants.T @ back, 2, axis=1)
        norms = np.sqrt(np.vecdot(w1, w1))[..., None]
        np.add(dw1, w1 * (INPUT_PENALTY / MEMBERS / np.maximum(norms, 1e-20)), out=dw1)
        return float(loss)

    return gradients


def adamw(network: torch.nn.Module, weight_decay: float) -> Callable[[float], None]:
    """A step at a given learning rate. `torch.optim` takes seconds to load, for the same kernel."""
    parameters = [one for one in network.parameters() if one.requires_grad]
    means, squares = ([torch.zeros_like(one) for one in parameters] for _ in range(2))
    taken = parameters[0].new_zeros(())
    rules = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "amsgrad": False, "maximize": False}
    update: Callable[..., None] = partial(torch._fused_adamw_, weight_decay=weight_decay, **rules)

    @torch.no_grad()
    def step(rate: float) -> None:
        grads, counts = [one.grad for one in parameters], [taken.add_(1)] * len(parameters)
        update(parameters, grads, means, squares, [], counts, lr=rate)

    return step
