"""Pictures in an HDF5 dataset: raw, or each compressed and padded to one length."""

from collections.abc import Iterator, Sequence

import av
import h5py
import numpy as np

from robot_flywheel.episodes.hdf5.files import DAMAGE, open_hdf5, own_data
from robot_flywheel.episodes.stills import BadPicture, decompressed, from_pixels
from robot_flywheel.store.base import Store

_ALOHA_IMAGES = "/observations/images/"
_MOST_BYTES = 3 * 8192**2


def holds_pictures(dataset: h5py.Dataset) -> bool:
    if not dataset.shape or np.prod(dataset.shape[1:], dtype=float) > _MOST_BYTES:
        return False
    if dataset.ndim == 4:
        return bool(dataset.dtype == np.uint8 and dataset.shape[3] == 3 and all(dataset.shape))
    are_bytes = dataset.dtype == np.uint8 if dataset.ndim == 2 else dataset.dtype.kind in "OS"
    return bool(are_bytes and dataset.ndim <= 2 and dataset.name.startswith(_ALOHA_IMAGES))


def pictures_at(
    store: Store, key: str, name: str, places: Sequence[int]
) -> Iterator[av.VideoFrame]:
    """ALOHA gives RGB to OpenCV's encoder, which expects BGR, so its JPEGs have the two swapped.

    `compress_len` is not used: it lists the cameras in an order that the file does not keep.
    """
    with open_hdf5(store, key) as file:
        try:
            dataset = file.get(name)
            if not (isinstance(dataset, h5py.Dataset) and holds_pictures(dataset)):
                raise BadPicture("absent")
            rows = len(own_data(dataset, store.locate(key)))
            for row in places:
                if row >= rows:
                    return
                cell = dataset[row]
                yield from_pixels(cell) if dataset.ndim == 4 else decompressed(bytes(cell), True)
        except DAMAGE as error:
            raise BadPicture(f"unreadable ({error})") from None
