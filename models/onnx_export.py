"""A torch module as an ONNX graph that takes a batch of any size."""

import logging
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import onnx
import torch
from torch import Tensor, nn

_OPSET = 18


def export(
    module: nn.Module,
    inputs: Mapping[str, Tensor],
    outputs: Sequence[str],
    unbatched: Mapping[str, Tensor] | None = None,
) -> onnx.ModelProto:
    """`module` is called with the example `inputs`, which are batches of two, and then `unbatched`.

    It takes seconds, and changes torch's global state meanwhile: nothing may train beside it.
    """
    examples = {**inputs, **(unbatched or {})}
    shapes = [{0: "batch"} if name in inputs else {} for name in examples]
    with _quiet(), torch.no_grad():
        program = torch.onnx.export(
            _Positional(module).eval(),
            (list(examples.values()),),
            input_names=list(examples),
            output_names=list(outputs),
            dynamic_shapes=(shapes,),
            opset_version=_OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program
    return _without_notes(program.model_proto)


class _Positional(nn.Module):
    """The exporter wants shapes nested as the signature is. This gives every module the same."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, inputs: list[Tensor]) -> tuple[Tensor, ...]:
        return self.module(*inputs)


def _without_notes(model: onnx.ModelProto) -> onnx.ModelProto:
    """They hold stack traces, so a release's digest would depend on where the code is installed."""
    graph = model.graph
    parts: list[Any] = [model, graph, *graph.node, *graph.input, *graph.output, *graph.initializer]
    for part in parts:
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    graph.ClearField("value_info")
    return model


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter warns of its own internals, and of torchvision's absence."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)
