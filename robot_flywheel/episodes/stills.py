"""Single pictures, as Parquet files, HDF5 files and bags hold them."""

import io

import av
import numpy as np
from numpy.typing import NDArray

_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP")
"""Named, since Pillow hands some others to external programs."""


class BadPicture(Exception):
    """Its text completes "it is ..."."""


def decompressed(data: bytes, swapped: bool = False) -> av.VideoFrame:
    """Padding after the picture is ignored. `swapped` is for RGB that OpenCV encoded as BGR."""
    from PIL import Image  # which the robot's side does not install

    try:
        with Image.open(io.BytesIO(data), formats=_FORMATS) as image:
            is_depth = image.mode.startswith(("I", "F"))
            pixels = np.asarray(image.convert("RGB"))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        raise BadPicture("not a whole JPEG or PNG picture") from None
    if is_depth:
        raise BadPicture("a depth map, and only colour and grey pictures are read")
    return from_pixels(pixels, "bgr24" if swapped else "rgb24")


def from_pixels(pixels: NDArray[np.uint8], pixel_format: str = "rgb24") -> av.VideoFrame:
    return av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), pixel_format)
