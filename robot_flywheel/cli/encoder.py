"""The options that put a pretrained encoder on a recording's video."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from robot_flywheel.episodes.mapping import TableMapping
    from robot_flywheel.robot.frozen_encoder import FrozenEncoder

DEFAULT, SIDE = "timm/resnet18.a1_in1k", 128

EncoderOption = Annotated[
    str | None,
    typer.Option(metavar="NAME", help=f"Encode the video with a timm model, such as {DEFAULT}."),
]
CameraOption = Annotated[
    list[str] | None,
    typer.Option(metavar="KEY", help="Encode only this camera. It may be repeated."),
]
SideOption = Annotated[
    int, typer.Option(metavar="PIXELS", min=32, max=1024, help="The side of the encoder's input.")
]


def encoder_for(
    path: Path,
    mapping: "TableMapping | None",
    encoder: str | None,
    cameras: list[str] | None,
    side: int,
) -> "FrozenEncoder":
    from robot_flywheel.episodes.find_cameras import find_cameras
    from robot_flywheel.episodes.opening import open_recording, store_of
    from robot_flywheel.progress import busy

    episodes = open_recording(path, mapping).episodes()
    sizes = find_cameras(store_of(path), episodes, cameras or (), str(path))
    with busy("Preparing the encoder"):
        from robot_flywheel.models.encoders.pretrained import pretrained_sight

        return pretrained_sight(encoder or DEFAULT, sizes, side)
