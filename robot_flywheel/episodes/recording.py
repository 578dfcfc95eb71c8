"""A delivery of episodes: finding one in a store, and reading what is sound in it."""

from collections.abc import Iterator
from dataclasses import replace
from posixpath import basename, dirname, join, splitext
from typing import Protocol

from robot_flywheel.episodes.channels import Channels
from robot_flywheel.episodes.episode import Episode, Origin
from robot_flywheel.episodes.identity import Numbering, is_still
from robot_flywheel.episodes.integrity import Finding, NotReady, check_corrections, check_episode
from robot_flywheel.episodes.lerobot.info import INFO
from robot_flywheel.episodes.logs.attempts import Attempts
from robot_flywheel.episodes.logs.bag import OtherBags, read_bag
from robot_flywheel.episodes.logs.bag_folder import (
    bag_sidecars,
    find_bag_folders,
    is_part,
    parts_in,
    uncompressed,
)
from robot_flywheel.episodes.logs.table import read_parquet_table, read_text_table
from robot_flywheel.episodes.mapping import TableMapping
from robot_flywheel.episodes.motion import MotionCheck
from robot_flywheel.episodes.sidecar import (
    Sidecar,
    origin_of,
    read_sidecars,
    sidecar_keys,
    with_units,
)
from robot_flywheel.store.base import Entry, Store

__all__ = ["Finding", "NotReady", "Recording", "find_recordings", "is_log", "read_recording"]

_TABLE_READERS = {
    **dict.fromkeys((".csv", ".tsv", ".xlsx"), read_text_table),
    ".parquet": read_parquet_table,
}


class Source(Protocol):
    """A recording in some format, before the checks that all formats share."""

    channels: Channels
    indices: set[int]
    findings: list[Finding]
    """Those known on opening it."""

    def read(self) -> Iterator[Episode | Finding]: ...


class Recording:
    """Its `findings` are complete once `episodes()` has been iterated to the end."""

    def __init__(self, source: Source, sidecars: dict[str, Sidecar]) -> None:
        self._source = source
        self._sidecars = list(sidecars.values())
        self.channels, self.indices = source.channels, source.indices
        self._on_opening = list(source.findings)
        for where, sidecar in sidecars.items():
            self.channels = with_units(self.channels, sidecar.units, where)
            if strangers := sorted(sidecar.episodes.keys() - source.indices):
                message = f"{where} describes episodes that the recording lacks: {strangers[:20]}."
                self._on_opening.append(Finding(None, None, "unknown_episode", message, False))
        self.findings = list(self._on_opening)

    def unchecked(self) -> Iterator[Episode | Finding]:
        """Every episode with its origin, among what its format's reader finds wrong."""
        yield from self._on_opening
        for item in self._source.read():
            if isinstance(item, Episode):
                item = replace(item, origin=origin_of(item.index, self._sidecars, item.origin))
            yield item

    def episodes(self) -> Iterator[Episode]:
        """The sound episodes, with one data file in memory at a time."""
        self.findings.clear()
        motion, seen, numbering = MotionCheck(self.channels), dict[str, int](), Numbering()
        takeovers: list[bool] = []
        for episode in self.unchecked():
            if isinstance(episode, Finding):
                self.findings.append(episode)
                continue
            found = list(check_episode(episode, self.channels.fps))
            self.findings += found
            if any(finding.damaging for finding in found):
                continue
            twin = seen.setdefault(episode.id, episode.index)
            episode = numbering.named(episode)
            if twin != episode.index and not is_still(episode):
                kept = "Both count as attempts" if episode.known_as else "A project keeps one"
                message = f"Episode {episode.index} has the readings of episode {twin}. {kept}."
                self.findings.append(Finding(episode.index, None, "duplicate", message, False))
            self.findings += motion.check(episode)
            if episode.origin.purpose == "correction":
                takeovers.append(bool(episode.takeover.any()))
            yield episode
        self.findings += check_corrections(takeovers)


def is_log(key: str) -> bool:
    """Whether its name is that of a table or a bag."""
    return splitext(key)[1].lower() in _TABLE_READERS or is_part(key)


def find_recordings(entries: list[Entry], top: str = "") -> dict[str, list[Entry]]:
    """The key of each dataset's or bag's folder and of each log, at any depth, to its files.

    Hidden folders are passed over: copying tools and editors keep their own versions there.
    `top` is the name of the folder that the keys are relative to.
    """
    visible = {entry.key: entry for entry in entries if "/." not in f"/{entry.key}"}
    found: dict[str, list[Entry]] = {
        key.removesuffix(INFO).rstrip("/"): [] for key in visible if f"/{key}".endswith(f"/{INFO}")
    }
    loose = []
    for entry in entries:
        folder = dirname(entry.key)
        while folder and folder not in found:
            folder = dirname(folder)
        if folder in found:
            found[folder].append(entry)
        elif entry.key in visible:
            loose.append(entry.key)
    logs = find_bag_folders(loose, top)
    in_bags = {key for keys in logs.values() for key in keys}
    for key in loose:
        if is_log(key) and key not in in_bags and not _part_of_dataset(key):
            logs[key] = [key, *(one for one in log_sidecars(key) if one in visible)]
    found |= {root: [visible[key] for key in keys] for root, keys in logs.items()}
    return dict(sorted(found.items()))


def log_sidecars(key: str) -> list[str]:
    return sidecar_keys(uncompressed(key), is_file=True)


def read_recording(
    store: Store,
    root: str,
    mapping: TableMapping | None = None,
    defaults: TableMapping | None = None,
    origin: Origin | None = None,
    others: OtherBags | None = None,
) -> Recording:
    """Open the log with the key `root`, or the bag or dataset under it, which may be empty.

    `mapping` wins over its sidecars', and theirs over `defaults`. `origin` is what
    `--set` is about to write to its sidecar.
    `NotReady` and every other `InputError` are raised here, before any episode is read.
    """
    where = store.locate(root)
    source: Source
    inside = {entry.key for entry in store.list(root)}
    is_file = is_log(root) and not inside
    parts = [] if join(root, INFO) in inside else parts_in(root, inside)
    if parts:
        keys = bag_sidecars(root, inside)
    else:
        keys = log_sidecars(root) if is_file else sidecar_keys(root, is_file=False)
    sidecars = read_sidecars(store, keys, origin)
    merged = TableMapping()
    weakest = defaults if is_file or parts else None
    for layer in (weakest, *(one.mapping for one in sidecars.values()), mapping):
        merged = layer.over(merged) if layer else merged
    if parts or (is_file and is_part(root)):
        others = others or OtherBags()
        log, name = read_bag(store, root, merged, others)
        source = Attempts(log, merged.fps, name, where)
        others.channels = others.channels or source.channels
    elif is_file:
        name, suffix = splitext(basename(root))
        with store.open(root) as stream:
            log = _TABLE_READERS[suffix.lower()](stream, merged, where)
        source = Attempts(log, merged.fps, name, where)
    else:
        from robot_flywheel.episodes.lerobot.read import Dataset  # pyarrow is slow to load

        source = Dataset(store, root, merged, defaults)
    units = {key: each[0] if len(each) == 1 else each for key, each in merged.units.items()}
    source.channels = with_units(source.channels, units, f"The mapping of {where}")
    return Recording(source, sidecars)


def _part_of_dataset(key: str) -> bool:
    """LeRobot's own Parquet files are no logs, even before `meta/info.json` has been copied."""
    return key.endswith(".parquet") and (
        "/chunk-" in key or "/meta/" in f"/{key}" or basename(key).startswith("episode_0")
    )
