"""A network as bytes: ONNX for robots, and a checkpoint for the next cycle's training."""

import io
import warnings

import numpy as np
import torch

from robot_flywheel.episodes.channels import Channels
from robot_flywheel.models.policy.network import Network
from robot_flywheel.robot.runtime import OUTPUTS, STATE_INPUTS
from robot_flywheel.schema import check_version

_VERSION = 1


def is_finite(network: Network) -> bool:
    return all(bool(tensor.isfinite().all()) for tensor in network.state_dict().values())


def to_onnx(network: Network) -> bytes:
    """One control step for any number of robots. The same weights give the same bytes."""
    observations = network.channels.observations
    example = (
        torch.zeros(2, network.depth - 1, network.inputs),
        torch.ones(2, dtype=torch.bool),
        torch.ones(2),
        *(torch.zeros(2, len(channel.names)) for channel in observations.values()),
    )
    inputs, sink = [*STATE_INPUTS, *observations], io.BytesIO()
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        torch.onnx.export(
            network,
            example,
            sink,  # type: ignore[arg-type]
            input_names=inputs,
            output_names=list(OUTPUTS),
            dynamic_axes={name: {0: "batch"} for name in (*inputs, *OUTPUTS)},
            opset_version=17,
            dynamo=False,
        )
    return sink.getvalue()


def to_checkpoint(network: Network) -> bytes:
    sink = io.BytesIO()
    arrays = {name: tensor.numpy() for name, tensor in network.state_dict().items()}
    if network.context:
        arrays["context"] = np.array(network.context)
    np.savez(sink, allow_pickle=False, format_version=_VERSION, **arrays)
    return sink.getvalue()


def from_checkpoint(data: bytes, channels: Channels) -> Network:
    arrays = dict(np.load(io.BytesIO(data)))
    check_version(int(arrays.pop("format_version")), _VERSION, "A release's checkpoint")
    context = arrays.pop("context", np.array([])).tolist()
    network = Network(channels)
    if context:
        from robot_flywheel.experimental.context_policy import ContextNetwork

        network = ContextNetwork(channels, context)
    network.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})
    return network
