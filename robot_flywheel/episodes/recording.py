"""Finding recordings in a store, and reading their undamaged episodes."""

from collections.abc import Iterator
from dataclasses import replace

from robot_flywheel.episodes.episode import Episode, Origin
from robot_flywheel.episodes.formats import READERS, LeRobotReader, reader_for
from robot_flywheel.episodes.identity import Numbering, is_still
from robot_flywheel.episodes.integrity import Finding, check_corrections, check_episode
from robot_flywheel.episodes.logs.bag import OtherBags
from robot_flywheel.episodes.mapping import TableMapping
from robot_flywheel.episodes.motion import MotionCheck
from robot_flywheel.episodes.reader import ReadOptions, Source
from robot_flywheel.episodes.sidecar import (
    Sidecar,
    is_sidecar,
    origin_of,
    read_sidecars,
    with_units,
)
from robot_flywheel.store.base import Entry, Store


class Recording:
    """Its `findings` are complete once `episodes()` has been iterated to the end."""

    def __init__(self, source: Source, sidecars: dict[str, Sidecar]) -> None:
        self._source = source
        self._sidecars = list(sidecars.values())
        self.channels, self.indices = source.channels, source.indices
        self._on_opening = list(source.findings)
        for where, sidecar in sidecars.items():
            self.channels = with_units(self.channels, sidecar.units, where)
            if unknown := sorted(sidecar.episodes.keys() - source.indices):
                message = f"{where} describes episodes that the recording lacks: {unknown[:20]}."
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
        """The undamaged episodes, with one data file in memory at a time."""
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
            first = seen.setdefault(episode.id, episode.index)
            episode = numbering.named(episode)
            if first != episode.index and not is_still(episode):
                kept = "Both count as attempts" if episode.known_as else "A project keeps one"
                message = f"Episode {episode.index} has the readings of episode {first}. {kept}."
                self.findings.append(Finding(episode.index, None, "duplicate", message, False))
            self.findings += motion.check(episode)
            if episode.origin.purpose == "correction":
                takeovers.append(bool(episode.takeover.any()))
            yield episode
        self.findings += check_corrections(takeovers)


def find_recordings(entries: list[Entry], top: str = "") -> dict[str, list[Entry]]:
    """The root of each recording, at any depth, to its files.

    Hidden folders are skipped: copying tools and editors keep their own versions there.
    `top` is the name of the folder that the keys are relative to.
    """
    visible = {entry.key: entry for entry in entries if "/." not in f"/{entry.key}"}
    found, unclaimed = dict[str, list[str]](), list(visible)
    for reader in READERS:
        found |= (own := reader.find(unclaimed, top))
        claimed = {key for keys in own.values() for key in keys}
        # Several recordings in a folder share its sidecars.
        unclaimed = [key for key in unclaimed if key not in claimed or is_sidecar(key)]
    return {root: [visible[key] for key in found[root]] for root in sorted(found)}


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
    contents = {entry.key for entry in store.list(root)}
    reader = reader_for(root, contents) or LeRobotReader()  # which says what a folder lacks
    sidecars = read_sidecars(store, reader.sidecars(root, contents), origin)
    merged = (reader.inherits_project_mapping and defaults) or TableMapping()
    for layer in (*(one.mapping for one in sidecars.values()), mapping):
        merged = layer.over(merged) if layer else merged
    source = reader.open(store, root, ReadOptions(merged, defaults, others or OtherBags()))
    units = {key: each[0] if len(each) == 1 else each for key, each in merged.units.items()}
    source.channels = with_units(source.channels, units, f"The mapping of {store.locate(root)}")
    return Recording(source, sidecars)
