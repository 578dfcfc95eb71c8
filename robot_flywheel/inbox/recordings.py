"""Keeping the catalogue in sync with the recordings inbox.

Sidecars and video are optional, and a log may be read half copied, so a listing cannot show that a
delivery is finished. So whatever is there is read, and each later change is applied: a new episode
is added, a changed one is updated in its row, and a removed one is withdrawn.
"""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from posixpath import dirname
from typing import NamedTuple

import numpy as np
import pandas as pd

from robot_flywheel.catalogue.catalogue import WITHDRAWN, Catalogue
from robot_flywheel.episodes.episode import Episode, Origin
from robot_flywheel.episodes.identity import SeenEpisodes, content_id
from robot_flywheel.episodes.integrity import NotReady
from robot_flywheel.episodes.logs.bag import OtherBags
from robot_flywheel.episodes.logs.bag_folder import is_part
from robot_flywheel.episodes.recording import Recording, find_recordings, read_recording
from robot_flywheel.episodes.sidecar import is_sidecar
from robot_flywheel.inbox.deliveries import Delivery, InboxScan, signature_of
from robot_flywheel.inbox.listing import deliveries
from robot_flywheel.robot.frozen_encoder import Viewer
from robot_flywheel.state.frozen_encoder import frozen_encoder
from robot_flywheel.state.project import fingerprint
from robot_flywheel.state.record import Record
from robot_flywheel.store.base import Entry

_BY_SIZE = (".mp4", ".mkv", ".avi", ".mov", ".webm", ".png", ".jpg", ".jpeg")
"""Too large to digest, like a bag, and never edited in place."""
_BLOCK_BYTES = 2**22
"""A file is digested in pieces, since HDF5 and Parquet may hold gigabytes of pictures."""
_FOR_NEW = (
    "An origin changed together with new episodes, so it applies to those alone. To correct "
    "earlier episodes, edit it while nothing new arrives."
)


class _Opened(NamedTuple):
    recording: Recording
    now: Delivery
    last: Delivery | None
    same_data: bool
    """The data that was read last time is still there, though more may follow it."""
    sidecars: frozenset[str]

    @property
    def edited(self) -> bool:
        """Whether its sidecars have changed."""
        return bool(self.last and self.last.origin != self.now.origin)

    @property
    def grew(self) -> bool:
        return not self.last or (bool(self.last.origin) and self.now.attempts > self.last.attempts)


class RecordingsSync:
    def __init__(self, scan: InboxScan, catalogue: Catalogue, encode: bool = True) -> None:
        self._encode = encode
        self._reading, self._project, self._record = scan, scan.project, scan.record
        self._store, self._settings = self._project.store, self._project.settings
        self._found = find_recordings(scan.entries)
        self._others = OtherBags(self._settings.channels).add(self._store, self._found)
        self._withdrawn_by_owner = catalogue.table.index.intersection(
            withdrawn_by_owner(self._record, catalogue)
        )
        # Version 1 kept no digests. If all that it read looks changed, the store has been copied.
        old = [key for key, one in scan.read.items() if key in self._found and not one.content]
        self._copied = len(old) > 1 and not any(self._same_signature(key) for key in old)
        self._by_hand: set[str] = set()
        self.notes: list[str] = []
        self._lost: set[str] = set()
        self._unlinked: set[str] = set()
        self.catalogue = catalogue
        self.viewer: Viewer | None = None

    def run(self) -> None:
        scan, before = self._reading, self.catalogue.table
        self._note_strays()
        changed = [
            root for root, files in self._found.items() if not scan.is_unchanged(root, files)
        ]
        self._read(changed, again=False)
        present = {entry.key for entry in scan.entries}
        present |= {folder for key in present for folder in _folders_of(key)}
        # A file that was read alone is no recording once its bag's metadata has come.
        present -= {key for key in scan.read if is_part(key) and key not in self._found}
        for root in [root for root in scan.read if root not in present]:
            if (last := scan.read[root]).content:
                owners = before["recording"][list(last.episodes)]
                self._lost.update(owners.index[owners.eq(root) | owners.str.startswith(f"{root}/")])
                del scan.read[root]
            elif last.signature and before["recording"].eq(root).any():
                # Version 1 let a recording be archived once it was read.
                scan.read[root] = last.but(signature="")
                self.notes.append(
                    f"{root} is gone, and its episodes from before the upgrade are kept. "
                    "`flywheel withdraw` takes them out."
                )
        self.catalogue = self.catalogue.without_video(self._unlinked).withdraw(self._lost)
        # An episode that was moved, or delivered twice, is kept if another recording has it.
        other_holders = [
            root for root, one in scan.read.items() if self._lost.intersection(one.episodes)
        ]
        self._read([root for root in other_holders if root in self._found], again=True)
        table = _inherit_splits(self.catalogue.table, before)
        if self._settings.collect.purpose == "production":
            table = _as_takeovers(table, self._by_hand)
        self.catalogue = replace(self.catalogue, table=table)

    def _same_signature(self, root: str) -> bool:
        return self._reading.read[root].signature == signature_of(self._found[root])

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
                if one := self._open(root, again):
                    opened[root] = one
        if not opened:
            return
        if (
            self._encode
            and not self.viewer
            and (encoder := frozen_encoder(self._project, self._record))
        ):
            self.viewer = Viewer(encoder, self._settings.channels, self._store)
        seen_episodes, record = SeenEpisodes(self.catalogue.known()), self._record
        for_new = {key for one in opened.values() if one.grew for key in one.sidecars}
        self.catalogue = self.catalogue.add(
            (
                (root, self._changes(root, opened.pop(root), seen_episodes, for_new))
                for root in sorted(opened)
            ),
            cycle=len(record.cycles) + (record.open_cycle is None),
            purpose=self._settings.collect.purpose,
            splits=self._settings.collect.splits,
            afresh=True,
            registered_on=record.registered_on,
        )

    def _open(self, root: str, again: bool) -> _Opened | None:
        """None if only the files' times have changed, as in a copy of the store."""
        files, read, table = self._found[root], self._reading.read, self.catalogue.table
        sidecars = [one for one in files if is_sidecar(one.key)]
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
        now = now.but(attempts=len(recording.indices))
        if last and last.content is None and (self._copied or self._same_signature(root)):
            last = last.but(content=now.content, origin=now.origin, attempts=now.attempts)
        same = last and (
            last.content == now.content
            or (len(data) == 1 and last.content == self._digest(data, last.size))
        )
        return _Opened(recording, now, last, bool(same), frozenset(one.key for one in sidecars))

    def _digest(self, files: list[Entry], size: int = -1) -> str:
        """With `size`, of no more than each file's first bytes."""
        parts: list[object] = []
        for one in files:
            if is_part(one.key) or one.key.lower().endswith(_BY_SIZE):
                parts.append((one.key, one.size))
            else:
                with self._store.open(one.key) as stream:
                    digest, left = hashlib.sha256(), one.size if size < 0 else size
                    while block := stream.read(min(left, _BLOCK_BYTES)):
                        digest.update(block)
                        left -= len(block)
                parts.append((one.key, digest.digest()))
        return fingerprint(parts)

    def _changes(
        self, root: str, opened: _Opened, seen_episodes: SeenEpisodes, for_new: set[str]
    ) -> Iterator[Episode]:
        """The recording's episodes that the catalogue lacks, or has otherwise.

        The sidecars in `for_new` came with new episodes, so an edit to them is about those.
        """
        catalogue, last, table = self.catalogue, opened.last, self.catalogue.table
        own = catalogue.stored(table.index[table["recording"].eq(root)]) if last else {}
        lacked_video = last and any(one.kind == "short_video" for one in last.findings)
        had_sidecar = last and last.origin != self._digest([])
        corrects = opened.edited and not (had_sidecar and opened.sidecars & for_new)
        now: list[str] = []
        new: dict[int, Episode] = {}
        for episode in seen_episodes.named(root, opened.recording.episodes(), opened.same_data):
            now.append(episode.id)
            if episode.id not in table.index:
                new |= {episode.index: replace(episode, observations={})} if last else {}
            elif episode.id in self._withdrawn_by_owner or not (
                episode.id in own or episode.id in catalogue.withdrawn
            ):
                continue
            if (stored := own.get(episode.id)) and not corrects:
                episode = _as_stated_before(episode, stored.origin, opened.same_data or opened.grew)
            else:
                episode = self._mark_trials(episode)
            if episode.origin.purpose is None and episode.takeover.all():
                self._by_hand.add(episode.id)
            purpose = self._settings.collect.purpose
            if lacked_video or not (stored and stored.is_of(episode, purpose)):
                yield self.viewer.see(episode) if self.viewer else episode
        self._reading.read[root] = opened.now.but(episodes=now, findings=opened.recording.findings)
        if opened.edited and not corrects and _FOR_NEW not in self.notes:
            self.notes.append(_FOR_NEW)
        if last:
            listed = last.episodes or tuple(own)
            there = set(now)
            gone = [one for one in listed if one not in there]
            self._drop(root, opened, listed, gone, new)

    def _drop(
        self,
        root: str,
        opened: _Opened,
        listed: Sequence[str],
        gone: Sequence[str],
        new: Mapping[int, Episode],
    ) -> None:
        """Withdraw the episodes that are `gone`, unless the log was overwritten by a later
        period's.
        """
        owners = self.catalogue.table["recording"]
        mine = [one for one in gone if owners[one].startswith(root)]
        if not mine:
            return
        deleted = bool(opened.last and opened.last.episodes) and (opened.same_data or not new)
        mostly_same = 2 * len(gone) < len(listed)
        moved_on = not mostly_same or list(listed[: len(gone)]) == list(gone)
        if deleted or not moved_on:
            self._lost.update(mine)
            return
        for old in self.catalogue.stream(mine):
            replacement = new.get(old.index)
            mended = replacement and (mostly_same or _same_attempt(old, replacement))
            (self._lost if mended else self._unlinked).add(old.id)

    def _mark_trials(self, episode: Episode) -> Episode:
        """A candidate runs production only as a canary. Anything else that says so was a trial."""
        origin, record = episode.origin, self._record
        undeployed = (one.candidate for one in record.cycles if not one.deploys)
        ran = (record.deployment.production, *record.replaced, *record.rolled_back)
        tried = origin.release and origin.release in undeployed and origin.release not in ran
        if tried and not origin.canary and origin.purpose in (None, "production"):
            return replace(episode, origin=origin.but(purpose="trial"))
        return episode


def withdrawn_by_owner(record: Record, catalogue: Catalogue) -> list[str]:
    """The episodes that stay out wherever their files are moved."""
    table = catalogue.table
    until = table["recording"].map(record.data.withdrawn).fillna(0).to_numpy(int)
    return table.index[table["purpose"].eq(WITHDRAWN) & (np.arange(len(table)) < until)].tolist()


def _same_attempt(old: Episode, new: Episode) -> bool:
    """It began at the same time, or differs only by rounding."""
    if old.origin.started_at and new.origin.started_at:
        return old.origin.started_at == new.origin.started_at
    spread = float(old.action.std()) if old.action.size else 0
    return old.action.shape == new.action.shape and (
        spread > 0 and np.allclose(old.action, new.action, rtol=0, atol=0.05 * spread)
    )


def _as_stated_before(episode: Episode, stored: Origin, wholly: bool) -> Episode:
    """It keeps its purpose. In a log that was edited, its own columns may correct the rest."""
    fresh = episode.origin
    if wholly:
        unsplit = fresh.unsplit or stored.unsplit
        return replace(episode, origin=stored.but(task=stored.task or fresh.task, unsplit=unsplit))
    return replace(episode, origin=fresh.but(purpose=stored.purpose or fresh.purpose))


def _as_takeovers(table: pd.DataFrame, by_hand: set[str]) -> pd.DataFrame:
    """Among the policy's own attempts, one that a person drove from the start is no correction."""
    producing = table["purpose"].eq("production").groupby(table["recording"]).transform("any")
    chosen = table.index.isin(by_hand) & table["purpose"].eq("correction") & producing
    return table.assign(purpose=table["purpose"].mask(chosen, "production"))


def _inherit_splits(table: pd.DataFrame, before: pd.DataFrame) -> pd.DataFrame:
    """A new episode shares the split of one with its readings, or of the one that it replaces."""
    table, new = table.copy(), pd.RangeIndex(len(table)) >= len(before)
    place = table["recording"] + "#" + table["episode_index"].astype(str)
    replaced = table["purpose"].eq("withdrawn") | new
    for related in (place.where(replaced), table.index.map(content_id)):
        first = table.groupby(related)["split"].transform("first")
        follows = new & table["purpose"].ne("trial") & first.notna()
        table["split"] = table["split"].mask(follows, first)
    return table


def _folders_of(key: str) -> Iterator[str]:
    while key := dirname(key):
        yield key
