"""A network as bytes: ONNX for robots, and a checkpoint for the next cycle's training."""

import io
import json
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from robot_flywheel.episodes.channels import Channels
from robot_flywheel.episodes.policy import TASK
from robot_flywheel.models.onnx_export import export
from robot_flywheel.models.policy.network import Network
from robot_flywheel.robot.runtime import CHUNK_STEPS, OUTPUTS, STATE_INPUTS, TASKS
from robot_flywheel.schema import check_version

_VERSION = 2
_WEIGHT = "weight:"


def is_finite(network: Network) -> bool:
    return all(bool(tensor.isfinite().all()) for tensor in network.state_dict().values())


def to_onnx(network: Network) -> bytes:
    """One control step for any number of robots. The same weights give the same bytes."""
    channels, tasks = network.channels.model_dump_json(), len(network.tasks)
    model = onnx.load_from_string(_graph(channels, network.context, tasks))
    weights, graph = network.state_dict(), model.graph
    read = {name for node in graph.node for name in node.input}
    for given in [one for one in graph.input if one.name.startswith(_WEIGHT)]:
        graph.input.remove(given)
        if given.name in read:
            array = weights[given.name.removeprefix(_WEIGHT)].numpy()
            graph.initializer.append(onnx.numpy_helper.from_array(array, given.name))
    (task,) = (one for one in graph.input if one.name == TASK)
    if tasks:  # an input with an initializer is optional, and this one row serves any batch
        task.type.tensor_type.shape.dim[0].dim_param = "rows_told"
        none = np.zeros((1, tasks), np.float32)
        graph.initializer.append(onnx.numpy_helper.from_array(none, TASK))
    else:
        graph.input.remove(task)
    notes = {CHUNK_STEPS: len(network.interpolation), TASKS: network.tasks}
    onnx.helper.set_model_props(model, {key: json.dumps(one) for key, one in notes.items()})
    return model.SerializeToString()


@lru_cache(maxsize=8)
def _graph(channels_json: str, context: tuple[str, ...], tasks: int) -> bytes:
    """With its weights as inputs. An export takes 2 s, and filling them in takes milliseconds."""
    channels = Channels.model_validate_json(channels_json)
    network = _network(channels, context, [str(number) for number in range(tasks)])
    state = torch.zeros(2, network.memory_size), torch.ones(2, dtype=torch.bool), torch.ones(2)
    inputs = dict(zip(STATE_INPUTS, state, strict=True)) | {TASK: torch.zeros(2, max(tasks, 1))}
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
    arrays |= {"context": np.array(network.context, str), "tasks": np.array(network.tasks, str)}
    np.savez(sink, allow_pickle=False, format_version=_VERSION, **arrays)
    return sink.getvalue()


def from_checkpoint(data: bytes, channels: Channels) -> Network:
    """Version 1 knew no task and one step. Until it is trained, its chunk holds that step."""
    arrays = dict(np.load(io.BytesIO(data)))
    check_version(version := int(arrays.pop("format_version")), _VERSION, "A release's checkpoint")
    context, tasks = (arrays.pop(name, np.array([])).tolist() for name in ("context", "tasks"))
    network = _network(channels, context, tasks)
    weights = {name: torch.from_numpy(array) for name, array in arrays.items()}
    network.load_state_dict(weights, strict=version > 1)
    return network


def _network(channels: Channels, context: Sequence[str], tasks: Sequence[str]) -> Network:
    network = Network(channels)
    if context:
        from robot_flywheel.experimental.context_policy import ContextNetwork

        network = ContextNetwork(channels, context)
    network.add_tasks(tasks)
    return network
