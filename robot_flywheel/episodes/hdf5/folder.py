"""Which HDF5 files make up a recording: one alone, or ALOHA's folder of `episode_N.hdf5`."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from posixpath import basename, dirname

from robot_flywheel.episodes.sidecar import sidecar_keys
from robot_flywheel.store.folders import RECORDINGS

SUFFIXES = (".hdf5", ".h5")
_EPISODE = re.compile(r"episode_?(\d{1,9})\.(?:hdf5|h5)", re.IGNORECASE)


def is_hdf5(key: str) -> bool:
    return key.lower().endswith(SUFFIXES)


def episode_number(key: str) -> int | None:
    return int(found[1]) if (found := _EPISODE.fullmatch(basename(key))) else None


def episode_files(folder: str, keys: Iterable[str]) -> list[str]:
    numbers = {key: episode_number(key) for key in keys if dirname(key) == folder}
    return [key for _, key in sorted((n, key) for key, n in numbers.items() if n is not None)]


def find_episode_folders(keys: Iterable[str]) -> dict[str, list[str]]:
    """Each folder to its sidecars and episodes. Files loose in the inbox are each a recording."""
    beside, found = defaultdict(set), {}
    for key in keys:
        beside[dirname(key)].add(key)
    for folder, inside in beside.items():
        if folder != RECORDINGS and (files := episode_files(folder, inside)):
            found[folder] = [*(k for k in folder_sidecars(folder, inside) if k in inside), *files]
    return found


def folder_sidecars(folder: str, keys: Collection[str]) -> list[str]:
    """A file that `ingest` brought alone is in a folder, and keeps the sidecar named after it."""
    files = episode_files(folder, keys)
    own = sidecar_keys(files[0], is_file=True)[-1:] if len(files) == 1 else []
    return [*sidecar_keys(folder, is_file=False), *(key for key in own if key in keys)]
