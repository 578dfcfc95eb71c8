"""Opening an HDF5 file, so that nothing outside it is read."""

from collections.abc import Iterator
from contextlib import contextmanager

import h5py

from robot_flywheel.episodes.integrity import NotReady
from robot_flywheel.errors import InputError
from robot_flywheel.store.base import Store

DAMAGE = (OSError, KeyError, RuntimeError, TypeError, ValueError)
"""What h5py raises for a file that is not as it should be."""
_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_SELF_CONTAINED = "Write the values themselves into this one."


@contextmanager
def open_hdf5(store: Store, key: str) -> Iterator[h5py.File]:
    """Through a stream, which takes no lock, and gives the library no path to look beside."""
    where = store.locate(key)
    with store.open(key) as stream:
        head = stream.read(len(_SIGNATURE)).rstrip(b"\0")
        try:
            file = h5py.File(stream, "r")
        except DAMAGE as error:
            if _SIGNATURE.startswith(head):
                raise NotReady(
                    f"{where} is cut short or unfinished. Let the recording or the copy finish, "
                    "or copy it again."
                ) from None
            raise InputError(f"{where} is not an HDF5 file: {error}. Copy it again.") from None
        with file:
            yield file


def paths_below(group: h5py.Group) -> list[str]:
    """No link is followed. They are listed first, since h5py loses an error raised in its walk."""
    paths: list[str] = []
    group.visit_links(paths.append)
    return paths


def refuse_links_out(file: h5py.File, where: str) -> None:
    for path in paths_below(file):
        if isinstance(file.get(path, getlink=True), h5py.ExternalLink):
            raise InputError(f"{where}: {path} is a link to another file. {_SELF_CONTAINED}")


def own_data(dataset: h5py.Dataset, where: str) -> h5py.Dataset:
    """Even a virtual dataset within the file is refused: its source may be one that leaves."""
    if dataset.external or dataset.is_virtual:
        raise InputError(
            f"{where}: {dataset.name} is virtual, or stored in another file. {_SELF_CONTAINED}"
        )
    return dataset
