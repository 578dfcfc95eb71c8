"""Opening a recording that is named on the command line."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from robot_flywheel.episodes.episode import Episode
from robot_flywheel.episodes.formats import format_names, reader_for
from robot_flywheel.episodes.integrity import Finding
from robot_flywheel.episodes.logs.bag import OtherBags
from robot_flywheel.episodes.logs.bag_folder import (
    METADATA,
    find_bag_folders,
    is_part,
    read_metadata,
    uncompressed,
)
from robot_flywheel.episodes.mapping import TableMapping
from robot_flywheel.episodes.recording import (
    Recording,
    find_recordings,
    read_recording,
)
from robot_flywheel.errors import InputError
from robot_flywheel.store.local import LocalStore


def open_recording(path: Path, mapping: TableMapping | None = None) -> Recording:
    """A dataset, a log, or a folder of them that share their channels.

    Keys of video are relative to `store_of(path)`.
    """
    store, found = store_of(path), recordings_at(path)
    others = OtherBags().add(store, found)
    parts = {root: read_recording(store, root, mapping, others=others) for root in found}
    if len(parts) == 1:
        return parts.popitem()[1]
    return Recording(_Several(parts, store), {})


def store_of(path: Path) -> LocalStore:
    return LocalStore(path.parent if path.is_file() else path)


def recordings_at(path: Path) -> dict[str, list[str]]:
    """The key of each recording in `store_of(path)`, to the keys of its files."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    if path.is_file():
        if bag := _bag_around(path):
            return bag
        if not (reader := reader_for(path.name)):
            raise InputError(f"{path} is not a recording. Name {format_names()}.")
        beside = reader.sidecars(path.name, ())
        return {path.name: [path.name, *(key for key in beside if (path.parent / key).is_file())]}
    # Excel leaves a lock file, ~$name.xlsx, beside a workbook that is open.
    entries = [one for one in LocalStore(path).list() if "~$" not in one.key]
    # Whoever names a folder with one file of a bag takes that file to be whole.
    several = sum(is_part(one.key) for one in entries) > 1
    found = find_recordings(entries, path.resolve().name if several else "")
    if not found:
        raise InputError(f"{path} holds no LeRobot dataset and no log. Name {format_names()}.")
    return {root: [entry.key for entry in entries] for root, entries in found.items()}


def _bag_around(path: Path) -> dict[str, list[str]]:
    """A bag's metadata, or a file that it lists, stands for the whole bag."""
    if path.name == METADATA or is_part(path.name):
        with suppress(InputError):
            listed, _ = read_metadata(store_of(path), "")
            if uncompressed(path.name) in (METADATA, *listed):
                return find_bag_folders(one.name for one in path.parent.iterdir())
    return {}


class _Several:
    """Recordings end to end. Each one's episodes are numbered on from the one before."""

    def __init__(self, parts: dict[str, Recording], store: LocalStore) -> None:
        self._parts: list[tuple[str, Recording, int]] = []
        self.indices: set[int] = set()
        self.findings: list[Finding] = []
        first = next(iter(parts))
        self.channels, offset = parts[first].channels, 0
        for root, part in parts.items():
            if problems := self.channels.differences(part.channels, first):
                raise InputError(
                    f"{store.locate(root)} does not match {first}: {'; '.join(problems)}. "
                    "Name one recording at a time."
                )
            self._parts.append((root, part, offset))
            self.indices |= {offset + index for index in part.indices}
            offset += max(part.indices, default=-1) + 1

    def read(self) -> Iterator[Episode | Finding]:
        for root, part, offset in self._parts:
            for item in part.unchecked():
                if isinstance(item, Finding):
                    index = None if item.episode is None else offset + item.episode
                    yield item._replace(episode=index, message=f"{root}: {item.message}")
                else:
                    observations = {k: item.observations[k] for k in self.channels.observations}
                    yield replace(item, index=offset + item.index, observations=observations)
