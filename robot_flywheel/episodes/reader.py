"""The interface of a recording's file format. The formats themselves are listed in formats.py.

A recording's `root` is a key in a store: that of its file, or of its folder. `contents` are the
keys below `root`, so a single file has none.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple, Protocol

from robot_flywheel.episodes.channels import Channels
from robot_flywheel.episodes.episode import Episode
from robot_flywheel.episodes.integrity import Finding
from robot_flywheel.episodes.logs.bag import OtherBags
from robot_flywheel.episodes.mapping import TableMapping
from robot_flywheel.episodes.sidecar import sidecar_keys
from robot_flywheel.store.base import Store


class Source(Protocol):
    """An open recording, before the checks that all formats share.

    For columns over time, `logs.attempts.Attempts` is one, and also splits and resamples them.
    """

    channels: Channels
    indices: set[int]
    """The `index` of every episode, damaged ones included."""
    findings: list[Finding]
    """The problems known on opening it."""

    def read(self) -> Iterator[Episode | Finding]: ...


class ReadOptions(NamedTuple):
    mapping: TableMapping
    """Which columns hold which channels, from the command line and the sidecars."""
    project_mapping: TableMapping | None
    """The `recordings` section of flywheel.yaml."""
    other_bags: OtherBags


class Reader(ABC):
    description: str
    """For error messages, such as "a Parquet file"."""
    inherits_project_mapping = True
    """Whether `ReadOptions.mapping` includes the project's."""

    @abstractmethod
    def find(self, keys: Sequence[str], top: str) -> dict[str, list[str]]:
        """The root of each recording among `keys`, to the keys of its files and sidecars.

        `top` is the name of the folder that the keys are relative to.
        """

    @abstractmethod
    def matches(self, root: str, contents: Collection[str]) -> bool:
        """Whether the recording at `root` has this format, judged by file names."""

    @abstractmethod
    def open(self, store: Store, root: str, options: ReadOptions) -> Source:
        """Raises `NotReady` if it is still being written, and `InputError` if it is invalid."""

    def sidecars(self, root: str, contents: Collection[str]) -> list[str]:
        """The keys at which it may have sidecars. A later one overrides an earlier one."""
        return sidecar_keys(root, is_file=not contents)

    def copied_last(self, root: str, contents: Sequence[str]) -> str:
        """The file that `ingest` copies last, so that a partial copy never looks complete."""
        return contents[-1] if contents else root


class FileReader(Reader):
    """A format with one file a recording. Give it `description`, `suffixes` and `open`."""

    suffixes: tuple[str, ...]
    """In lower case, with the dot."""

    def find(self, keys: Sequence[str], top: str) -> dict[str, list[str]]:
        present = set(keys)
        return {
            key: [key, *(one for one in self.sidecars(key, ()) if one in present)]
            for key in keys
            if self.matches(key, ())
        }

    def matches(self, root: str, contents: Collection[str]) -> bool:
        return not contents and root.lower().endswith(self.suffixes)
