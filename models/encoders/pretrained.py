"""A pretrained timm model as a frozen encoder, for video that has no labels."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from robot_flywheel.errors import InputError
from robot_flywheel.models.onnx_export import export
from robot_flywheel.robot.frozen_encoder import FrozenEncoder
from robot_flywheel.robot.image_encoder import OUTPUTS, PICTURES
from robot_flywheel.store.objects import digest_of

_CONTENT, _LAYOUT = 24, 16
_LAYOUT_WEIGHT = 0.25
"""A policy needs to know where things are, and scales its inputs. Triage should hardly care."""
_GREY, _NOISE = 128, 2
_SCALED, _SIZE = "scaled_pictures", "scaled_size"


def pretrained_sight(name: str, sizes: Mapping[str, tuple[int, int]], side: int) -> FrozenEncoder:
    """`name` is on the Hugging Face hub, or a folder. `sizes` has each camera's height and width.

    Pictures of any size are scaled to `side` by `side`, unless the model takes only its own size.
    """
    model = _load(name)
    config = model.pretrained_cfg
    size = config["input_size"][1:] if config.get("fixed_input_size") else (side, side)
    blank = torch.full((1, *size, 3), _GREY, dtype=torch.uint8)
    try:
        with torch.no_grad():
            module = _Encoder(model, blank)
        graph = export(module, {_SCALED: blank.repeat(2, 1, 1, 1)}, OUTPUTS)
    except RuntimeError as error:
        raise InputError(
            f"{name} cannot be exported to ONNX at {side} pixels: {_brief(error)} "
            "Try a larger --encoder-size, or another model."
        ) from None
    encoder = _for_any_size(graph, size).SerializeToString()
    digest = digest_of(encoder)
    # Named after the encoder, so that a recording with another's features is refused.
    projected = (f"f{digest[:6]}_{number}" for number in range(_CONTENT + _LAYOUT))
    return FrozenEncoder.of(encoder, sizes, ("filmed", "brightness", "contrast", *projected))


def _for_any_size(model: onnx.ModelProto, size: Sequence[int]) -> onnx.ModelProto:
    """Scaling comes first, with antialiasing, since interpolating alone would skip most pixels."""
    graph, shape = model.graph, ("batch", "height", "width", 3)
    graph.initializer.append(onnx.numpy_helper.from_array(np.array(size, np.int64), _SIZE))
    resize = onnx.helper.make_node(
        "Resize", [PICTURES, "", "", _SIZE], [_SCALED], mode="linear", antialias=1, axes=[1, 2]
    )
    graph.node.insert(0, resize)
    graph.input[0].CopyFrom(
        onnx.helper.make_tensor_value_info(PICTURES, onnx.TensorProto.UINT8, shape)
    )
    return model


class _Encoder(nn.Module):
    """A 1, and then how a picture differs from a grey one in exposure, content and layout.

    Content and layout are fixed random projections, which have seen no held-out episode and
    roughly keep the distances between pictures. Exposure is measured directly, since the model was
    trained to ignore it.
    """

    def __init__(self, model: Any, blank: Tensor) -> None:
        super().__init__()
        config, self.model = model.pretrained_cfg, model
        self.mean = 255 * torch.tensor(config["mean"]).view(3, 1, 1)
        self.spread = 255 * torch.tensor(config["std"]).view(3, 1, 1)
        rng, (content, layout) = np.random.default_rng(0), self._embedded(_pixels(blank))
        self.content = _projection(rng, content.shape[1], _CONTENT)
        self.layout = _projection(rng, layout.shape[1], _LAYOUT) * _LAYOUT_WEIGHT
        self.origin = self._features(blank)

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        features = self._features(pictures) - self.origin
        ones = torch.ones_like(features[:, :1])
        return torch.cat([ones, features], dim=1), ones[:, 0]

    def _features(self, pictures: Tensor) -> Tensor:
        """Exposure is read from the pixels, since the model was trained to ignore lighting."""
        pixels = _pixels(pictures)
        content, layout = self._embedded(pixels)
        shades = pixels.mean(dim=1).flatten(1)
        brightness = shades.mean(dim=1, keepdim=True)
        contrast = (shades - brightness).abs().mean(dim=1, keepdim=True)
        exposure = torch.log(torch.cat([brightness, contrast], dim=1) + _NOISE)
        return torch.cat([exposure, content @ self.content, layout @ self.layout], dim=1)

    def _embedded(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """The last feature map pooled, and whole. Unless scaled to 1, a blank would be near all."""
        whole = self.model.forward_features((pixels - self.mean) / self.spread)
        pooled = self.model.forward_head(whole, pre_logits=True)
        return nn.functional.normalize(pooled), nn.functional.normalize(whole.flatten(1))


def _pixels(pictures: Tensor) -> Tensor:
    return pictures.permute(0, 3, 1, 2).float()


def _projection(rng: np.random.Generator, inputs: int, outputs: int) -> Tensor:
    return torch.tensor(rng.normal(0, outputs**-0.5, (inputs, outputs)), dtype=torch.float32)


def _load(name: str) -> Any:
    try:
        import timm
    except ImportError:
        raise InputError(
            "A pretrained encoder needs timm. Install robot-flywheel[vision]."
        ) from None
    except RuntimeError as error:
        raise InputError(
            f"timm cannot be imported: {_brief(error)} Install torch and torchvision from the same "
            "index, so that both are CPU builds or both CUDA builds."
        ) from None
    if (folder := Path(name).expanduser()).is_dir():
        source = f"local-dir:{folder.resolve()}"
    elif name.startswith((".", "/", "~")):
        raise InputError(f"{name} is not a folder. Give one that holds a timm model's config.json.")
    else:
        source = f"hf-hub:{name}" if "/" in name else name
    try:
        return timm.create_model(source, pretrained=True, num_classes=0).eval()
    except Exception as error:  # noqa: BLE001 - the hub, the network and timm each have their own
        raise InputError(
            f"The encoder {name} cannot be loaded: {_brief(error)} Name a timm model on the "
            "Hugging Face hub, or a folder with its config.json and model.safetensors."
        ) from None


def _brief(error: Exception) -> str:
    return " ".join(str(error).split())[:200].rstrip(".") + "."
