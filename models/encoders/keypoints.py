"""A small encoder: a picture to keypoints, and keypoints to the channel that a policy reads.

The keypoints depend on how things look, and are learned by gradient descent. What they mean in
metres depends on where the camera is, and is a regression that is fitted afresh for each mount.
"""

import io
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from robot_flywheel.episodes.channels import Channels
from robot_flywheel.models.onnx_export import export
from robot_flywheel.robot.image_encoder import OUTPUTS, PICTURES, SIMULATED
from robot_flywheel.schema import check_version

STRIDE = 6
"""Pixels from one cell of its heat maps to the next."""
_FINE, _COARSE = 24, 48
_VERSION = 1


def _layer(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, 3, stride, padding=int(stride < 3), bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class Encoder(nn.Module):
    places: Tensor
    geometry: Tensor
    usual_spread: Tensor
    flags_to_elements: Tensor

    def __init__(self, channels: Channels, mirror: Sequence[int]) -> None:
        """`mirror` has the keypoint that each becomes in a mirror."""
        super().__init__()
        assert channels.first_camera
        self.camera, self.mirror = channels.first_camera, list(mirror)
        self.keypoints = keypoints = len(mirror)
        self.elements = channels.observations[self.camera.feeds]
        self.is_flag = np.array(self.elements.units) == "1"
        flags = int(self.is_flag.sum())
        self.fine = nn.Sequential(_layer(3, 16, 3), _layer(16, _FINE, 2), _layer(_FINE, _FINE))
        self.coarse = nn.Sequential(
            _layer(_FINE, _COARSE, 2), _layer(_COARSE, _COARSE), nn.Conv2d(_COARSE, _FINE, 1)
        )
        self.maps = nn.Sequential(_layer(_FINE, _FINE), nn.Conv2d(_FINE, 3 * keypoints + flags, 1))
        with torch.no_grad():
            grid = self.fine.eval()(torch.zeros(1, 3, self.camera.height, self.camera.width))
        y, x = torch.meshgrid(*map(torch.arange, grid.shape[2:]), indexing="ij")
        self.register_buffer("places", STRIDE * torch.stack([x, y]).flatten(1) + 1.0, False)
        self.register_buffer("flags_to_elements", torch.eye(len(self.is_flag))[self.is_flag], False)
        # For the site's camera, and for the simulator's.
        terms = (1 + 2 * keypoints + flags) ** 2
        self.register_buffer("geometry", torch.zeros(2, terms, len(self.is_flag)))
        self.register_buffer("usual_spread", torch.ones(()))

    def votes(self, pictures: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each cell's say on each keypoint, its vote, (B, K, 2, cells), and its view of flags."""
        pixels = pictures.float()
        pixels = pixels - pixels.mean((1, 2), keepdim=True)
        pixels = pixels / (pixels.abs().mean((1, 2, 3), keepdim=True) + 2)
        fine = self.fine(pixels.permute(0, 3, 1, 2))
        wide = functional.interpolate(self.coarse(fine), fine.shape[2:])
        maps, count = self.maps(fine + wide).flatten(2), self.keypoints
        offsets = maps[:, count : 3 * count].reshape(-1, count, 2, self.places.shape[1])
        return maps[:, :count], self.places + STRIDE * offsets, maps[:, 3 * count :]

    def find(self, pictures: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Keypoints, (B, K, 2); the flags' chances; and how far apart the votes are, in pixels.

        It looks at each picture and at its mirror image, whose errors partly cancel.
        """
        keypoints, flags, spread = self._find_once(pictures)
        mirrored, other_flags, other_spread = self._find_once(pictures.flip(2))
        x, y = mirrored[:, self.mirror].unbind(2)
        keypoints = keypoints + torch.stack([self.camera.width - 1 - x, y], dim=2)
        return keypoints / 2, ((flags + other_flags) / 2).sigmoid(), (spread + other_spread) / 2

    def _find_once(self, pictures: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        say, votes, flags = self.votes(pictures)
        weights = say.softmax(2)[:, :, None]
        keypoints = (weights * votes).sum(3)
        spread = (weights * (votes - keypoints[..., None]).abs()).sum((1, 2, 3)) / self.keypoints
        return keypoints, (self.around(keypoints)[:, None] * flags).sum(2), spread

    def around(self, keypoints: Tensor) -> Tensor:
        """(B, cells): weights for the cells on the object, from the top of it to the bottom."""
        middle = (keypoints.amax(1) + keypoints.amin(1))[..., None] / 2
        return (-(self.places - middle).square().sum(1) / (2 * STRIDE**2)).softmax(1)

    def terms(self, keypoints: Tensor, flags: Tensor) -> Tensor:
        """Everything up to the second degree, which is enough for perspective and a lens."""
        scaled = (2 * keypoints / self.camera.width - 1).flatten(1)
        linear = torch.cat([torch.ones_like(scaled[:, :1]), scaled, flags], dim=1)
        return (linear[:, :, None] * linear[:, None]).flatten(1)

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Features at the site, confidence, and features in simulation."""
        keypoints, flags, spread = self.find(pictures)
        site, simulated = (
            self.terms(keypoints, flags) @ self.geometry + flags @ self.flags_to_elements
        )
        return site, 1 / (1 + (spread / (3 * self.usual_spread)) ** 4), simulated


def encoder_to_onnx(encoder: Encoder) -> bytes:
    blank = torch.zeros(2, encoder.camera.height, encoder.camera.width, 3, dtype=torch.uint8)
    return export(encoder, {PICTURES: blank}, [*OUTPUTS, SIMULATED]).SerializeToString()


def encoder_to_checkpoint(encoder: Encoder) -> bytes:
    sink = io.BytesIO()
    arrays = {name: tensor.contiguous().numpy() for name, tensor in encoder.state_dict().items()}
    np.savez(sink, allow_pickle=False, format_version=_VERSION, mirror=encoder.mirror, **arrays)
    return sink.getvalue()


def encoder_from_checkpoint(data: bytes, channels: Channels) -> Encoder:
    arrays = dict(np.load(io.BytesIO(data)))
    check_version(int(arrays.pop("format_version")), _VERSION, "An encoder's checkpoint")
    encoder = Encoder(channels, arrays.pop("mirror").tolist())
    encoder.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})
    return encoder.eval()
