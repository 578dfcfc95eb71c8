"""A network as bytes: ONNX for robots, and a checkpoint for the next cycle's training."""

import io
from functools import lru_cache

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from robot_flywheel.episodes.channels import Channels
from robot_flywheel.models.onnx_export import export
from robot_flywheel.models.policy.network import Network
from robot_flywheel.robot.runtime import OUTPUTS, STATE_INPUTS
from robot_flywheel.schema import check_version

_VERSION = 1
_WEIGHT = "weight:"


def is_finite(network: Network) -> bool:
    return all(bool(tensor.isfinite().all()) for tensor in network.state_dict().values())


def to_onnx(network: Network) -> bytes:
    """One control step for any number of robots. The same weights give the same bytes."""
    model = onnx.load_from_string(_graph(network.channels.model_dump_json(), network.context))
    weights, graph = network.state_dict(), model.graph
    read = {name for node in graph.node for name in node.input}
    for given in [one for one in graph.input if one.name.startswith(_WEIGHT)]:
        graph.input.remove(given)
        if given.name in read:
            array = weights[given.name.removeprefix(_WEIGHT)].numpy()
            graph.initializer.append(onnx.numpy_helper.from_array(array, given.name))
    return model.SerializeToString()


@lru_cache(maxsize=8)
def _graph(channels_json: str, context: tuple[str, ...]) -> bytes:
    """With its weights as inputs. An export takes 2 s, and filling them in takes milliseconds."""
    channels = Channels.model_validate_json(channels_json)
    network = _network(channels, context)
    memory = torch.zeros(2, network.depth - 1, network.inputs)
    state = memory, torch.ones(2, dtype=torch.bool), torch.ones(2)
    inputs = dict(zip(STATE_INPUTS, state, strict=True))
    inputs |= {key: torch.zeros(2, len(one.names)) for key, one in channels.observations.items()}
    weights = {_WEIGHT + name: one.clone() for name, one in network.state_dict().items()}
    return export(_WeightsAsInputs(network), inputs, OUTPUTS, weights).SerializeToString()


class _WeightsAsInputs(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network, self.names = network, list(network.state_dict())

    def forward(self, *given: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        inputs, weights = given[: -len(self.names)], given[-len(self.names) :]
        named = dict(zip(self.names, weights, strict=True))
        return torch.func.functional_call(self.network, named, inputs)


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
    network = _network(channels, tuple(arrays.pop("context", np.array([])).tolist()))
    network.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})
    return network


def _network(channels: Channels, context: tuple[str, ...]) -> Network:
    if not context:
        return Network(channels)
    from robot_flywheel.experimental.context_policy import ContextNetwork

    return ContextNetwork(channels, context)
