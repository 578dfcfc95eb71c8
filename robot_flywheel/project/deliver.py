"""Putting files into the inboxes by hand. All are checked before any is copied."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from posixpath import basename, join
from typing import Literal, NamedTuple, TypeAlias

from robot_flywheel.episodes.channels import Channels
from robot_flywheel.episodes.episode import Origin, Purpose
from robot_flywheel.episodes.grids import check_size
from robot_flywheel.episodes.lerobot.info import INFO
from robot_flywheel.episodes.logs.bag import OtherBags
from robot_flywheel.episodes.logs.bag_folder import METADATA, bag_sidecars, is_part
from robot_flywheel.episodes.mapping import TableMapping
from robot_flywheel.episodes.opening import recordings_at, store_of
from robot_flywheel.episodes.recording import (
    Finding,
    find_recordings,
    is_log,
    log_sidecars,
    read_recording,
)
from robot_flywheel.episodes.sheets import NoHeader, read_sheet
from robot_flywheel.episodes.sidecar import SIDECAR, with_origin
from robot_flywheel.errors import InputError
from robot_flywheel.evaluation.outcomes import is_label_sheet, is_trial_sheet, read_line_results
from robot_flywheel.evaluation.trials import read_trials
from robot_flywheel.labels.read import read_labels
from robot_flywheel.project.holdings import Holdings
from robot_flywheel.project.inbox import deliveries, is_stray
from robot_flywheel.project.project import Project
from robot_flywheel.store import doors
from robot_flywheel.store.base import Missing, Store

SheetKind: TypeAlias = Literal["labels", "outcomes"]


class Parcel(NamedTuple):
    """Something that has been checked, and where it will go."""

    source: Path
    key: str
    summary: str
    files: dict[str, Path | bytes]
    """Key to content, in the order to copy."""
    findings: Sequence[Finding] = ()


class RecordingParcel(NamedTuple):
    parcel: Parcel
    channels: Channels
    ids: set[str]
    lacks_purpose: bool


def deliver(
    project: Project,
    paths: Sequence[Path],
    origin: Origin,
    kind: SheetKind | None = None,
    mapping: TableMapping | None = None,
) -> list[Parcel]:
    held, parcels = Holdings(project, project.record()), []
    defaults = project.settings.recordings
    others = _other_bags(project, paths)
    for path in paths:
        if path.is_file() and (
            kind or not _is_recording(path, (mapping or defaults).over(defaults))
        ):
            if origin.model_fields_set or mapping:
                raise InputError(
                    f"--set and the mapping are for recordings, and {path} is none. Send it apart."
                )
            parcels.append(_check_sheet(project, held, path, kind))
            continue
        checked = check_recordings(path, origin, mapping=mapping, defaults=defaults, others=others)
        for parcel, channels, ids, lacks_purpose in checked:
            project.settings.channels.require(channels, str(parcel.source))
            if known := len(ids.intersection(held.catalogue.table.index)):
                note = f" {known:,} are in the project already, and keep the origin they came with."
            elif lacks_purpose:
                note = f" It states no purpose, so counts as {project.settings.collect.purpose}."
            else:
                note = ""
            _refuse_another_origin(project.store, parcel)
            parcels.append(parcel._replace(summary=parcel.summary + note))
    # Each file of a bag stands for the bag, so `bag/*` names it many times.
    return [send(project.store, one) for one in {one.key: one for one in parcels}.values()]


def _other_bags(project: Project, paths: Sequence[Path]) -> OtherBags:
    delivered = find_recordings(deliveries(project.store, doors.RECORDINGS))
    others = OtherBags(project.settings.channels).add(project.store, delivered)
    for path in paths:
        with suppress(InputError):  # a sheet, or a mistake that is reported in its turn
            others.add(store_of(path), recordings_at(path))
    return others


def send(store: Store, parcel: Parcel) -> Parcel:
    wrote = False
    for key, content in parcel.files.items():
        if isinstance(content, bytes):
            wrote |= store.put(key, content)
        else:
            with content.open("rb") as stream:
                wrote |= store.put(key, stream)
    return parcel if wrote else parcel._replace(summary="Delivered before, so nothing was added.")


def check_recordings(
    path: Path,
    origin: Origin,
    purpose: Purpose | None = None,
    mapping: TableMapping | None = None,
    defaults: TableMapping | None = None,
    others: OtherBags | None = None,
) -> list[RecordingParcel]:
    """The recordings at or below `path`, each read through once.

    `purpose` is written down for those that state none.
    """
    source, found, checked = store_of(path), recordings_at(path), []
    others = others or OtherBags().add(source, found)
    for root, keys in found.items():
        recording = read_recording(source, root, mapping, defaults, origin, others)
        folder = (source.root / root).resolve()
        lengths, purposes = {}, set()
        for episode in recording.episodes():
            lengths[episode.id] = len(episode)
            purposes.add(episode.origin.purpose or origin.purpose)
        if not lengths:
            why = "".join(f" {finding.message}" for finding in recording.findings[:3])
            raise InputError(f"{folder} has no sound episode.{why}")
        if root in keys:
            copied = {basename(key): source.root / key for key in keys}
            last, sidecar = basename(root), log_sidecars(basename(root))[-1]
        elif join(root, INFO) not in keys:
            # With its metadata there first, a bag waits for all of its files.
            copied = {basename(key): source.root / key for key in keys}
            last = [name for name in copied if is_part(name)][-1]
            sidecar = bag_sidecars("", copied)[-1]
        else:
            inner = (key.removeprefix(root).lstrip("/") for key in keys)
            copied = {name: folder / name for name in inner if not is_stray(name)}
            last, sidecar = INFO, SIDECAR
        files: dict[str, Path | bytes] = dict(copied)
        typed = copied[sidecar].read_bytes() if sidecar in copied else None
        if origin.model_fields_set or mapping:
            files[sidecar] = typed = with_origin(typed, origin, mapping)
        if purpose and purposes == {None}:
            files[sidecar] = with_origin(typed, Origin(purpose=purpose))
        files[last] = files.pop(last)  # it marks the recording as there to be read
        key = _key(
            doors.RECORDINGS,
            folder.stem if root in keys else folder.name,
            "".join(lengths).encode(),
        )
        summary = f"{len(lengths):,} episodes, {sum(lengths.values()):,} frames."
        files = {join(key, name): content for name, content in files.items()}
        parcel = Parcel(folder, key, summary, files, recording.findings)
        checked.append(RecordingParcel(parcel, recording.channels, set(lengths), None in purposes))
    return checked


def _refuse_another_origin(store: Store, parcel: Parcel) -> None:
    for key, wanted in parcel.files.items():
        with suppress(Missing):
            if isinstance(wanted, bytes) and store.get(key) != wanted:
                raise InputError(
                    f"{parcel.source} was delivered before with another origin. If `advance` has "
                    f"not read it yet, edit {store.locate(key)}."
                )


def _is_recording(path: Path, mapping: TableMapping) -> bool:
    """Sheets of labels and of outcomes have a column `outcome`, and no column of a channel."""
    if is_part(path.name) or path.name == METADATA:
        return True
    if not is_log(path.name) or path.suffix.lower() == ".parquet":
        return is_log(path.name)
    check_size(path.stat().st_size, str(path))
    try:
        columns = read_sheet(path.read_bytes(), str(path), ("outcome",)).columns
    except NoHeader:
        with suppress(NoHeader):
            return bool(read_sheet(path.read_bytes(), str(path), (mapping.time,)))
        return (path.parent / SIDECAR).exists() or path.with_suffix(f".{SIDECAR}").exists()
    return any(column.startswith("observation.") for column in columns)


def _check_sheet(project: Project, held: Holdings, path: Path, kind: SheetKind | None) -> Parcel:
    data, name = path.read_bytes(), str(path)
    if (kind or _kind_of(data, name)) == "labels":
        frames, settings = held.catalogue.table["frames"].to_dict(), project.settings
        labels = read_labels(data, name, settings.taxonomy, frames, settings.channels.camera)
        door, summary = doors.LABELS, f"{len(labels):,} labels."
    elif is_trial_sheet(data, name):
        plan, rows = read_trials(data, name, held.plans)
        door, summary = doors.OUTCOMES, f"{len(rows):,} trial outcomes for {plan}."
    else:
        results = read_line_results(data, name)
        door, summary = doors.OUTCOMES, f"{len(results):,} end-of-line results."
    key = _key(door, path.stem, data) + path.suffix
    return Parcel(path, key, summary, {key: data})


def _kind_of(data: bytes, name: str) -> SheetKind:
    if name.lower().endswith(".json"):
        return "labels"
    by_robot = True
    with suppress(NoHeader):
        sheet = read_sheet(data, name, ("episode", "outcome"))
        if is_label_sheet(sheet):
            return "labels"
        by_robot = "robot" in sheet.columns
    if is_trial_sheet(data, name) or by_robot:
        return "outcomes"
    raise InputError(
        f"{name} could hold annotators' labels or the line's own results. "
        "Say which with --as labels or --as outcomes."
    )


def _key(door: str, name: str, content: bytes) -> str:
    """Named by content too, so that a namesake is kept and a second copy is not."""
    return f"{door}/{name.lstrip('.~')}-{hashlib.sha256(content).hexdigest()[:8]}"
