"""A delivery of episodes: finding one in a store, and reading what is sound in it."""

from collections.abc import Iterator
from dataclasses import replace

from robot_flywheel.episodes.episode import Episode
from robot_flywheel.episodes.integrity import Finding, NotReady, check_episode
from robot_flywheel.episodes.lerobot.info import INFO
from robot_flywheel.episodes.lerobot.read import Dataset
from robot_flywheel.episodes.sidecar import Sidecar, origin_of, read_sidecars, with_units
from robot_flywheel.store.base import Entry, Store

__all__ = ["Finding", "NotReady", "Recording", "find_recordings", "read_recording"]


class Recording:
    """Its `findings` are complete once `episodes()` has been iterated to the end."""

    def __init__(self, dataset: Dataset, sidecars: dict[str, Sidecar]) -> None:
        self._dataset = dataset
        self._sidecars = list(sidecars.values())
        self.channels = dataset.channels
        self.findings = list(dataset.findings)
        for where, sidecar in sidecars.items():
            self.channels = with_units(self.channels, sidecar, where)
            if strangers := sorted(sidecar.episodes.keys() - dataset.indices):
                message = f"{where} describes episodes that the recording lacks: {strangers[:20]}."
                self.findings.append(Finding(None, None, "unknown_episode", message, False))
        self._known_on_opening = len(self.findings)

    def episodes(self) -> Iterator[Episode]:
        """The sound episodes, with one data file in memory at a time."""
        del self.findings[self._known_on_opening :]
        for item in self._dataset.read():
            if isinstance(item, Finding):
                self.findings.append(item)
                continue
            found = list(check_episode(item, self.channels.fps))
            self.findings += found
            if not any(finding.damaging for finding in found):
                yield replace(item, origin=origin_of(item.index, self._sidecars))


def find_recordings(entries: list[Entry]) -> dict[str, list[Entry]]:
    """The root key of each recording, at any depth, to its files.

    Hidden folders are passed over: copying tools and editors keep their own versions there.
    """
    found: dict[str, list[Entry]] = {
        entry.key.removesuffix(INFO).rstrip("/"): []
        for entry in entries
        if f"/{entry.key}".endswith(f"/{INFO}") and "/." not in f"/{entry.key}"
    }
    for entry in entries:
        folder = entry.key.rpartition("/")[0]
        while folder and folder not in found:
            folder = folder.rpartition("/")[0]
        if folder in found:
            found[folder].append(entry)
    return dict(sorted(found.items()))


def read_recording(store: Store, root: str) -> Recording:
    """Open the recording under the key `root`, which may be empty.

    `NotReady` and every other `InputError` are raised here, before any episode is read.
    """
    return Recording(Dataset(store, root), read_sidecars(store, root))
