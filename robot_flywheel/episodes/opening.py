"""Opening whatever recording a person names on the command line."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from robot_flywheel.episodes.episode import Episode
from robot_flywheel.episodes.integrity import Finding
from robot_flywheel.episodes.lerobot.info import INFO
from robot_flywheel.episodes.mapping import TableMapping
from robot_flywheel.episodes.recording import Recording, find_recordings, is_log, read_recording
from robot_flywheel.episodes.sidecar import sidecar_keys
from robot_flywheel.errors import InputError
from robot_flywheel.store.local import LocalStore

_KINDS = f"a LeRobot dataset (a folder with {INFO}), or a CSV, TSV, xlsx, Parquet or MCAP file"


def open_recording(path: Path, mapping: TableMapping | None = None) -> Recording:
    """A dataset, a log, or a folder of them that share their channels.

    Keys of video are relative to `store_of(path)`.
    """
    store, found = store_of(path), recordings_at(path)
    parts = {root: read_recording(store, root, mapping) for root in found}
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
        if not is_log(path.name):
            raise InputError(f"{path} is not a recording. Name {_KINDS}.")
        beside = sidecar_keys(path.name, is_file=True)
        return {path.name: [path.name, *(key for key in beside if (path.parent / key).is_file())]}
    # Excel leaves a lock file, ~$name.xlsx, beside a workbook that is open.
    found = find_recordings([one for one in LocalStore(path).list() if "~$" not in one.key])
    if not found:
        raise InputError(f"{path} holds no LeRobot dataset and no log. Name {_KINDS}.")
    return {root: [entry.key for entry in entries] for root, entries in found.items()}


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
            offset += max(part.indices) + 1

    def read(self) -> Iterator[Episode | Finding]:
        for root, part, offset in self._parts:
            for item in part.unchecked():
                if isinstance(item, Finding):
                    index = None if item.episode is None else offset + item.episode
                    yield item._replace(episode=index, message=f"{root}: {item.message}")
                else:
                    observations = {k: item.observations[k] for k in self.channels.observations}
                    yield replace(item, index=offset + item.index, observations=observations)
