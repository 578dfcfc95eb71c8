"""Keeping the catalogue true to the recordings inbox as it is now.

Sidecars and video are optional and a log may be read half copied, so no look at a folder can tell
a finished delivery. Intake therefore takes what is there, and follows each later change: a new
episode is added, a changed one is catalogued afresh in its row, and one that is gone is withdrawn.
"""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from posixpath import dirname
from typing import NamedTuple

import pandas as pd

from robot_flywheel.episodes.episode import Episode, Origin
from robot_flywheel.episodes.identity import Register, readings_of
from robot_flywheel.episodes.logs.bag import OtherBags
from robot_flywheel.episodes.logs.bag_folder import is_part
from robot_flywheel.episodes.recording import NotReady, Recording, find_recordings, read_recording
from robot_flywheel.episodes.sidecar import MACHINE_SIDECAR, SIDECAR
from robot_flywheel.project.catalogue import Catalogue
from robot_flywheel.project.deliveries import Delivery, Reading, signature_of
from robot_flywheel.project.frozen import frozen_encoder
from robot_flywheel.project.inbox import deliveries
from robot_flywheel.project.project import fingerprint
from robot_flywheel.robot.sight import Viewer
from robot_flywheel.store.base import Entry

_BY_SIZE = (".mp4", ".mkv", ".avi", ".mov", ".webm", ".png", ".jpg", ".jpeg")
"""Too large to digest, like a bag, and never edited in place."""


class _Opened(NamedTuple):
    recording: Recording
    now: Delivery
    last: Delivery | None
    same_data: bool
    """The data that was read last time is still there, though more may follow it."""


class Follower:
    def __init__(self, reading: Reading, catalogue: Catalogue) -> None:
        self._reading, self._project, self._record = reading, reading.project, reading.record
        self._store, self._settings = self._project.store, self._project.settings
        self._found = find_recordings(reading.entries)
        self._others = OtherBags(self._settings.channels).add(self._store, self._found)
        self._barred = self._record.data.withdrawn.keys() & self._found.keys()
        self._lost: set[str] = set()
        self._unlinked: set[str] = set()
        self.catalogue = catalogue
        self.viewer: Viewer | None = None

    def follow(self) -> None:
        reading, before = self._reading, self.catalogue.table
        self._note_strays()
        changed = [
            root for root, files in self._found.items() if not reading.is_as_read(root, files)
        ]
        self._read(changed, again=False)
        present = {entry.key for entry in reading.entries}
        present |= {folder for key in present for folder in _folders_of(key)}
        # A file that was read alone is no recording once its bag's metadata has come.
        present -= {key for key in reading.read if is_part(key) and key not in self._found}
        for root in [root for root in reading.read if root not in present]:
            # Version 1 let a recording be archived once it was read, and kept its episodes.
            if reading.read[root].content:
                owner = before["recording"]
                own = owner.eq(root) | owner.str.startswith(f"{root}/")
                self._lost.update(before.index[own])
                del reading.read[root]
        self.catalogue = self.catalogue.without_video(self._unlinked).withdraw(self._lost)
        # An episode that was moved, or delivered twice, lives on in the recording that has it.
        heirs = [
            root for root, one in reading.read.items() if self._lost.intersection(one.episodes)
        ]
        self._read([root for root in heirs if root in self._found], again=True)
        self.catalogue = replace(self.catalogue, table=_with_kin(self.catalogue.table, before))

    def _note_strays(self) -> None:
        claimed = {entry.key for files in self._found.values() for entry in files}
        entries = (entry for entry in self._reading.entries if entry.key not in claimed)
        for key in {"/".join(entry.key.split("/")[:3]) for entry in entries}:
            self._reading.unfinished[key] = (
                f"{self._store.locate(key)} has files that belong to no LeRobot dataset (a folder "
                "with meta/info.json) and are no table or bag. If it is still being copied, it "
                "will be read when it is whole."
            )

    def _read(self, roots: Iterable[str], again: bool) -> None:
        opened = {}
        for root in roots:
            with self._reading.trying(root):
                if root not in self._barred and (one := self._open(root, again)):
                    opened[root] = one
        if not opened:
            return
        if not self.viewer and (encoder := frozen_encoder(self._project, self._record)):
            self.viewer = Viewer(encoder, self._settings.channels, self._store)
        register, record = Register(self.catalogue.known()), self._record
        self.catalogue = self.catalogue.add(
            ((root, self._changes(root, opened.pop(root), register)) for root in sorted(opened)),
            cycle=len(record.cycles) + (record.open_cycle is None),
            purpose=self._settings.collect.purpose,
            splits=self._settings.collect.splits,
            afresh=True,
        )

    def _open(self, root: str, again: bool) -> _Opened | None:
        """None if only the files' times have changed, as in a copy of the store."""
        files, read, table = self._found[root], self._reading.read, self.catalogue.table
        sidecars = [one for one in files if one.key.endswith((SIDECAR, MACHINE_SIDECAR))]
        data, last = [one for one in files if one not in sidecars], read.get(root)
        now = Delivery(
            signature=signature_of(files),
            content=self._digest(data),
            size=sum(one.size for one in data),
            origin=self._digest([one for one in sidecars if one.size]),
        )
        if last and not again and (last.content, last.origin) == (now.content, now.origin):
            read[root] = last.but(signature=now.signature)
            return None
        parts = [one.key for one in data if is_part(one.key)]
        as_files = parts and all(key in read and read[key].content is None for key in parts)
        if as_files and not (last and last.content):
            # Version 1 timed a bag by its log, so reading it again would give other episodes.
            own = table.index[table["recording"].isin(parts)]
            read[root] = now.but(episodes=own.tolist(), findings=last.findings if last else ())
            return None

        recording = read_recording(
            self._store, root, defaults=self._settings.recordings, others=self._others
        )
        self._settings.channels.require(recording.channels, self._store.locate(root))
        folder = dirname(root) if files[0].key == root else root
        if find_recordings(deliveries(self._store, folder)).get(root) != files:
            where = self._store.locate(root)
            raise NotReady(f"{where} is still being written. It will be read later.")
        if last and last.content is None and last.signature == now.signature:
            last = last.but(content=now.content)
        same = last and (
            last.content == now.content
            or (len(data) == 1 and last.content == self._digest(data, last.size))
        )
        return _Opened(recording, now, last, bool(same))

    def _digest(self, files: list[Entry], size: int = -1) -> str:
        """With `size`, of no more than each file's first bytes."""
        parts: list[object] = []
        for one in files:
            if is_part(one.key) or one.key.lower().endswith(_BY_SIZE):
                parts.append((one.key, one.size))
            else:
                with self._store.open(one.key) as stream:
                    parts.append((one.key, hashlib.sha256(stream.read(size)).digest()))
        return fingerprint(parts)

    def _changes(self, root: str, opened: _Opened, register: Register) -> Iterator[Episode]:
        """The recording's episodes that the catalogue lacks, or has otherwise."""
        catalogue, last, table = self.catalogue, opened.last, self.catalogue.table
        own = catalogue.stored(table.index[table["recording"].eq(root)]) if last else {}
        lacked_video = last and any(one.kind == "short_video" for one in last.findings)
        now: list[str] = []
        new: dict[int, Origin] = {}
        for episode in register.named(root, opened.recording.episodes(), opened.same_data):
            now.append(episode.id)
            if episode.id not in table.index:
                new[episode.index] = episode.origin
            elif episode.id in catalogue.withdrawn:
                if table["recording"][episode.id] in self._barred:
                    continue
            elif episode.id not in own:
                continue
            stored = own.get(episode.id)
            if stored and last and last.content and last.origin in (None, opened.now.origin):
                episode = _as_stated_before(episode, stored.origin, wholly=last.origin is None)
            else:
                episode = self._as_tried(episode)
            if lacked_video or not (
                stored and stored.is_of(episode, self._settings.collect.purpose)
            ):
                yield self.viewer.see(episode) if self.viewer else episode
        self._reading.read[root] = opened.now.but(episodes=now, findings=opened.recording.findings)
        if not last:
            return
        earlier = tuple(own) if last.origin is None else last.episodes
        missing = set(earlier).difference(now)
        if last.episodes and (opened.same_data or not new):
            self._lost |= {id_ for id_ in missing if table["recording"][id_].startswith(root)}
            return
        # Other episodes under the same name may be a mended log, or the next day's.
        mostly_same = 2 * len(missing) < len(earlier)
        for id_ in missing & own.keys():
            was = own[id_]
            heir = new.get(was.episode_index)
            if heir and (mostly_same or (heir.started_at or 0) == was.origin.started_at):
                self._lost.add(id_)
            else:
                self._unlinked.add(id_)

    def _as_tried(self, episode: Episode) -> Episode:
        """A candidate runs production only as a canary. Anything else that says so was a trial."""
        origin = episode.origin
        undeployed = (one.candidate for one in self._record.cycles if not one.deploys)
        tried = origin.release and not origin.canary and origin.release in undeployed
        if tried and origin.purpose in (None, "production"):
            return replace(episode, origin=origin.but(purpose="trial"))
        return episode


def origin_changes(before: pd.DataFrame, after: pd.DataFrame) -> dict[str, list[str]]:
    """By recording, phrases on the stated facts that were replaced."""
    changes: dict[str, list[str]] = {}
    after = after.iloc[: len(before)]
    live = before["purpose"].ne("withdrawn") & after["purpose"].ne("withdrawn")
    for fact in [name for name in Origin.model_fields if name in before.columns]:
        old, new = (table.loc[live, fact].astype("string").fillna("") for table in (before, after))
        changed = old.ne(new) & ~old.isin(["", "{}"])
        moves = zip(after["recording"][live][changed], old[changed], new[changed], strict=True)
        by_root: dict[str, list[tuple[str, str]]] = {}
        for root, *values in moves:
            by_root.setdefault(root, []).append((values[0], values[1]))
        for root, pairs in by_root.items():
            (was, now), count = Counter(pairs).most_common(1)[0]
            example = "" if count == len(pairs) else "for example "
            phrase = f"{fact} of {len(pairs):,} episodes, {example}from {was} to {now or 'nothing'}"
            changes.setdefault(root, []).append(phrase)
    return changes


def _as_stated_before(episode: Episode, stored: Origin, wholly: bool) -> Episode:
    """With its sidecars as they were, an episode keeps the purpose that it was given.

    Version 1 applied an edited sidecar to new episodes only, so its episodes keep their origin.
    """
    fresh = episode.origin
    if wholly:
        return replace(episode, origin=stored.but(task=fresh.task, unsplit=fresh.unsplit))
    return replace(episode, origin=fresh.but(purpose=stored.purpose or fresh.purpose))


def _with_kin(table: pd.DataFrame, before: pd.DataFrame) -> pd.DataFrame:
    """A new episode shares the split of one with its readings, or of the one that it replaces."""
    table, new = table.copy(), pd.RangeIndex(len(table)) >= len(before)
    place = table["recording"] + "#" + table["episode_index"].astype(str)
    replaced = table["purpose"].eq("withdrawn") | new
    for kin in (place.where(replaced), table.index.map(readings_of)):
        first = table.groupby(kin)["split"].transform("first")
        follows = new & table["purpose"].ne("trial") & first.notna()
        table["split"] = table["split"].mask(follows, first)
    return table


def _folders_of(key: str) -> Iterator[str]:
    while key := dirname(key):
        yield key
