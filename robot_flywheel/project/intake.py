"""Reading an inbox into the record. One bad delivery is refused, and the rest go on."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from posixpath import basename, dirname
from typing import NamedTuple

from robot_flywheel.episodes.episode import Episode
from robot_flywheel.episodes.grids import check_size
from robot_flywheel.episodes.logs.bag import OtherBags
from robot_flywheel.episodes.recording import (
    Finding,
    NotReady,
    Recording,
    find_recordings,
    read_recording,
)
from robot_flywheel.episodes.sidecar import sidecar_keys
from robot_flywheel.errors import InputError
from robot_flywheel.evaluation.outcomes import (
    LineResult,
    dump_results,
    is_trial_sheet,
    read_line_results,
)
from robot_flywheel.evaluation.trials import TrialRow, merge, read_trials
from robot_flywheel.labels.label import Label
from robot_flywheel.labels.read import read_labels
from robot_flywheel.project.frozen import frozen_encoder
from robot_flywheel.project.holdings import Holdings, TrialOutcomes
from robot_flywheel.project.inbox import context_of, deliveries
from robot_flywheel.project.latecomers import with_origins, with_videos
from robot_flywheel.project.project import Project, fingerprint
from robot_flywheel.project.record import Data, Intake, Record
from robot_flywheel.project.steps import current_wait
from robot_flywheel.robot.sight import Viewer
from robot_flywheel.schema import Frozen, parse_json
from robot_flywheel.store import doors
from robot_flywheel.store.base import Entry, Missing


class Delivery(Frozen):
    signature: str
    findings: tuple[Finding, ...] = ()
    sidecars: tuple[str, ...] = ()
    """Those that a recording has been seen with."""


class Deliveries(Frozen):
    format_version: int = 1
    read: dict[str, Delivery] = {}


class Taken(NamedTuple):
    record: Record
    summary: str


def deliveries_read(project: Project, record: Record, door: str) -> dict[str, Delivery]:
    if door not in record.intake:
        return {}
    stored = project.objects.get(record.intake[door].deliveries)
    return parse_json(Deliveries, stored, f"The deliveries to {door}").read


class _Reading:
    """One pass over one inbox."""

    def __init__(self, project: Project, record: Record, door: str) -> None:
        self.project, self.record, self.door = project, record, door
        self.entries = deliveries(project.store, door)
        self.read = deliveries_read(project, record, door)
        self.refused: dict[str, str] = {}
        self.unfinished: dict[str, str] = {}

    def each(self, found: dict[str, list[Entry]], take: Callable[[str], None]) -> None:
        """Take what is new or changed, oldest first, so that a later file corrects an earlier."""
        for key in sorted(found, key=lambda key: (max(one.modified for one in found[key]), key)):
            signature = fingerprint(entry[:3] for entry in found[key])
            if key in self.read and self.read[key].signature == signature:
                continue
            try:
                take(key)
            except (NotReady, Missing) as error:
                self.unfinished[key] = str(error)
            except InputError as error:
                self.refused[key] = str(error)
            else:
                self.read[key] = Delivery(signature=signature)

    def each_file(self, take: Callable[[bytes, str], None]) -> None:
        store = self.project.store
        files = {entry.key: [entry] for entry in self.entries}

        def take_file(key: str) -> None:
            check_size(files[key][0].size, store.locate(key))
            take(store.get(key), store.locate(key))

        self.each(files, take_file)

    def done(self, data: Data, summary: str) -> Taken:
        record = self.record.but(data=data)
        intake = Intake(
            listing=fingerprint(self.entries),
            context=context_of(self.project, record, self.door),
            deliveries=self.project.objects.put(
                Deliveries(read=self.read).model_dump_json().encode()
            ),
            refused=self.refused,
            unfinished=self.unfinished,
        )
        summary += f" {len(self.refused)} refused." if self.refused else ""
        summary += f" {len(self.unfinished)} not yet whole." if self.unfinished else ""
        return Taken(record.but(intake=record.intake | {self.door: intake}), summary)


def take_recordings(project: Project, record: Record) -> Taken:
    reading, settings = _Reading(project, record, doors.RECORDINGS), project.settings
    store, found = project.store, find_recordings(reading.entries)
    earlier = dict(reading.read)
    opened: dict[str, Recording] = {}
    others = OtherBags(settings.channels).add(store, found)

    def take(root: str) -> None:
        recording = read_recording(store, root, defaults=settings.recordings, others=others)
        settings.channels.require(recording.channels, store.locate(root))
        folder = dirname(root) if found[root][0].key == root else root
        if find_recordings(deliveries(store, folder)).get(root) != found[root]:
            raise NotReady(f"{store.locate(root)} is still being written. It will be read later.")
        opened[root] = recording

    reading.each(found, take)
    claimed = {entry.key for files in found.values() for entry in files}
    for key in {"/".join(e.key.split("/")[:3]) for e in reading.entries if e.key not in claimed}:
        reading.unfinished[key] = (
            f"{store.locate(key)} has files that belong to no LeRobot dataset (a folder with "
            "meta/info.json) and are no table or bag. If it is still being copied, it will be "
            "read when it is whole."
        )

    encoder = frozen_encoder(project, record) if opened else None
    viewer = Viewer(encoder, settings.channels, store) if encoder else None

    def sighted(episodes: Iterator[Episode]) -> Iterator[Episode]:
        return map(viewer.see, episodes) if viewer else episodes

    catalogue, mended = Holdings(project, record).catalogue, 0
    for root, recording in sorted(opened.items()):
        seen = set(earlier[root].sidecars if root in earlier else ())
        sidecars = seen | _sidecars(root, found[root])
        reading.read[root] = reading.read[root].but(sidecars=sorted(sidecars))
        if root not in earlier:
            continue
        lacked = any(one.kind in ("missing_video", "short_video") for one in earlier[root].findings)
        if sidecars != seen or (lacked and viewer):  # then its arrays change too
            catalogue = with_origins(catalogue, root, sighted(recording.episodes()), settings)
            mended += sidecars != seen
        elif lacked:
            catalogue = with_videos(catalogue, root, recording.episodes())

    undeployed = {cycle.candidate for cycle in record.cycles if cycle.conclusion != "promoted"}
    known = set(catalogue.table.index)

    def arrivals() -> Iterator[tuple[str, Iterator[Episode]]]:
        for root in sorted(opened):
            new = (one for one in opened[root].episodes() if one.id not in known)
            yield root, (_as_tried(one, undeployed) for one in sighted(new))
            findings = tuple(opened.pop(root).findings)
            reading.read[root] = reading.read[root].but(findings=findings)

    catalogue = catalogue.add(
        arrivals(),
        cycle=len(record.cycles) + (record.open_cycle is None),
        purpose=settings.collect.purpose,
        splits=settings.collect.splits,
    )
    before, table = record.data, catalogue.table
    data = before.but(
        catalogue=catalogue.save() if len(table) else None,
        episodes=len(table),
        frames=int(table["frames"].sum()),
    )
    episodes, frames = data.episodes - before.episodes, data.frames - before.frames
    late = f" Filled in the late origin of {mended:,} of the recordings." if mended else ""
    blind = viewer.note() if viewer else ""
    return reading.done(data, f"Read {episodes:,} new episodes, {frames:,} frames.{late}{blind}")


def _as_tried(episode: Episode, undeployed: set[str | None]) -> Episode:
    """A candidate runs production only as a canary. Anything else that says so was a trial."""
    origin = episode.origin
    tried = origin.release and origin.release in undeployed and not origin.canary
    if tried and origin.purpose in (None, "production"):
        return replace(episode, origin=origin.but(purpose="trial"))
    return episode


def _sidecars(root: str, files: list[Entry]) -> set[str]:
    """An empty one does not count, since a copy creates a file before it fills it."""
    filled = {entry.key for entry in files if entry.size}
    return filled.intersection(sidecar_keys(root, is_file=root in filled))


def take_labels(project: Project, record: Record) -> Taken:
    reading, held = _Reading(project, record, doors.LABELS), Holdings(project, record)
    frames = held.catalogue.table["frames"].to_dict()
    labels: list[Label] = []
    known = project.settings.taxonomy, frames, project.settings.channels.camera
    reading.each_file(lambda data, name: labels.extend(read_labels(data, name, *known)))
    # A sheet with no batch column answers whatever is being asked for.
    if (wait := current_wait(record)) and wait.door == doors.LABELS and wait.request:
        labels = [one.but(batch=one.batch or basename(wait.request)) for one in labels]
    ledger = held.ledger.add(labels)
    stored = project.objects.put(ledger.dump()) if ledger.labels else None
    added = len(ledger.labels) - len(held.ledger.labels)
    data = record.data.but(labels=stored, judgements=len(ledger))
    return reading.done(data, f"Read {added:,} new labels.")


def take_outcomes(project: Project, record: Record) -> Taken:
    reading, held = _Reading(project, record, doors.OUTCOMES), Holdings(project, record)
    results: list[LineResult] = []
    trials: dict[str, list[TrialRow]] = {}
    counts = {"trial outcomes": 0, "end-of-line results": 0}

    def take(data: bytes, name: str) -> None:
        if is_trial_sheet(data, name):
            plan, rows = read_trials(data, name, held.plans)
            trials[plan] = merge(trials.get(plan, held.trial_rows(plan)), rows)
            counts["trial outcomes"] += len(rows)
        else:
            results.extend(read_line_results(data, name))
            counts["end-of-line results"] = len(results)

    reading.each_file(take)
    data, put = record.data, project.objects.put
    if results:
        # A sheet that grows in place repeats its old rows. Only the last of each is kept.
        latest = list(dict.fromkeys(reversed([*held.line_results, *results])))[::-1]
        data = data.but(line_results=put(dump_results(latest)))
    for plan, rows in trials.items():
        stored = put(TrialOutcomes(rows=tuple(rows)).model_dump_json().encode())
        data = data.but(trials=data.trials | {plan: stored})
    said = " and ".join(f"{count:,} {what}" for what, count in counts.items() if count)
    return reading.done(data, f"Read {said or 'no new outcomes'}.")
