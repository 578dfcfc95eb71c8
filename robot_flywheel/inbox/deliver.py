"""Putting files into the inboxes by hand. All are checked before any is copied."""

import hashlib
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from posixpath import dirname, join
from typing import Literal, NamedTuple, TypeAlias

from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.episodes.channels import Channels
from robot_flywheel.episodes.episode import Origin
from robot_flywheel.episodes.formats import SheetReader, reader_for
from robot_flywheel.episodes.identity import is_still
from robot_flywheel.episodes.integrity import Finding
from robot_flywheel.episodes.logs.bag import OtherBags
from robot_flywheel.episodes.logs.bag_folder import METADATA
from robot_flywheel.episodes.mapping import TableMapping
from robot_flywheel.episodes.opening import recordings_at, store_of
from robot_flywheel.episodes.recording import (
    find_recordings,
    read_recording,
)
from robot_flywheel.episodes.sidecar import SIDECAR, with_origin
from robot_flywheel.episodes.survey import Survey
from robot_flywheel.errors import InputError
from robot_flywheel.evaluation.trials import read_trials
from robot_flywheel.inbox.listing import deliveries, is_stray, unread
from robot_flywheel.labels.ledger import Export
from robot_flywheel.labels.read import read_delivery
from robot_flywheel.outcomes.line_results import is_label_sheet, is_trial_sheet, read_line_results
from robot_flywheel.outcomes.matching import as_named, join_results
from robot_flywheel.sheets.grids import check_size
from robot_flywheel.sheets.sheet import NoHeader, read_sheet
from robot_flywheel.state.project import Project
from robot_flywheel.store import folders
from robot_flywheel.store.base import Missing, Store
from robot_flywheel.store.local import LocalStore
from robot_flywheel.store.receipts import put_in_order

SheetKind: TypeAlias = Literal["labels", "outcomes"]


class PendingDelivery(NamedTuple):
    """Something that has been checked, and where it will go."""

    source: Path
    key: str
    summary: str
    files: dict[str, Path | bytes]
    """Key to content, in the order to copy."""
    findings: Sequence[Finding] = ()
    replaces: Mapping[str, str] = {}
    """The keys that it writes over, with their tags."""


class PendingRecording(NamedTuple):
    delivery: PendingDelivery
    channels: Channels
    ids: set[str]
    lacks_purpose: bool
    survey: Survey
    assumed: Origin | None
    """What was written down for it, if it stated no purpose."""


def deliver(
    project: Project,
    paths: Sequence[Path],
    origin: Origin,
    kind: SheetKind | None = None,
    mapping: TableMapping | None = None,
) -> list[PendingDelivery]:
    data, pending = ProjectData(project, project.record()), []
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
            pending.append(
                _replace_partial_copy(project.store, _check_sheet(project, data, path, kind))
            )
            continue
        checked = check_recordings(path, origin, mapping=mapping, defaults=defaults, others=others)
        for delivery, channels, ids, lacks_purpose, survey, _ in checked:
            project.settings.channels.require(channels, str(delivery.source))
            delivery = _replace_partial_copy(project.store, delivery)
            if known := ids.intersection(data.catalogue.table.index):
                delivery = _with_note(delivery, _duplicates_note(project, data, delivery, known))
            elif lacks_purpose:
                delivery = _with_note(delivery, _purpose_note(project, survey))
            wanted = project.settings.outside.cameras or ()
            if absent := [camera for camera in wanted if camera not in survey.sizes]:
                delivery = _with_note(
                    delivery,
                    f"It has no video from {' or '.join(absent)}, which outside.cameras lists, so "
                    "it cannot be trained on.",
                )
            if origin.model_fields_set or mapping:
                owners = set(data.catalogue.table["recording"][list(known)] if known == ids else ())
                delivery = _correcting(project.store, delivery, owners, origin, mapping)
            pending.append(delivery)
    # Each file of a bag stands for the bag, so `bag/*` names it many times.
    return [send(project.store, one) for one in {one.key: one for one in pending}.values()]


def _other_bags(project: Project, paths: Sequence[Path]) -> OtherBags:
    delivered = find_recordings(deliveries(project.store, folders.RECORDINGS))
    others = OtherBags(project.settings.channels).add(project.store, delivered)
    for path in paths:
        with suppress(InputError):  # a sheet, or a mistake that is reported in its turn
            others.add(store_of(path), recordings_at(path))
    return others


def send(store: Store, delivery: PendingDelivery) -> PendingDelivery:
    wrote = False
    for key, content in delivery.files.items():
        if key in delivery.replaces:
            store.swap(key, _bytes(content), delivery.replaces[key])
            wrote = True
        elif key == delivery.key:  # a sheet
            wrote |= put_in_order(store, key, _bytes(content))
        elif isinstance(content, bytes):
            wrote |= store.put(key, content)
        else:
            with content.open("rb") as stream:
                wrote |= store.put(key, stream)
    return (
        delivery if wrote else delivery._replace(summary="Delivered before, so nothing was added.")
    )


def check_recordings(
    path: Path,
    origin: Origin,
    assume: Callable[[Path, Survey], Origin] | None = None,
    mapping: TableMapping | None = None,
    defaults: TableMapping | None = None,
    others: OtherBags | None = None,
) -> list[PendingRecording]:
    """The recordings at or below `path`, each read through once.

    `assume` gives the origin to write down for one that states no purpose.
    """
    source, found, checked = store_of(path), recordings_at(path), []
    others = others or OtherBags().add(source, found)
    for root, keys in found.items():
        recording = read_recording(source, root, mapping, defaults, origin, others)
        folder = (source.root / root).resolve()
        lengths, purposes, survey, times = {}, set(), Survey(), list[object]()
        for episode in recording.episodes():
            lengths[episode.id] = len(episode)
            # Readings that never change do not tell one day's attempts from the next's.
            times += [episode.origin.started_at] if is_still(episode) else []
            simulated = "demonstration" if episode.origin.world == "simulated" else None
            purposes.add(episode.origin.purpose or origin.purpose or simulated)
            survey.add(source, episode)
        if not lengths:
            why = "".join(f" {finding.message}" for finding in recording.findings[:3])
            raise InputError(f"{folder} has no usable episode.{why}")
        copied, sidecar, last = _files_to_copy(source, root, keys)
        files: dict[str, Path | bytes] = dict(copied)
        typed = copied[sidecar].read_bytes() if sidecar in copied else None
        if origin.model_fields_set or mapping:
            files[sidecar] = typed = with_origin(typed, origin, mapping)
        if assumed := assume(folder, survey) if assume and purposes == {None} else None:
            files[sidecar] = with_origin(typed, assumed)
        files[last] = files.pop(last)  # it marks the recording as there to be read
        key = _key(
            folders.RECORDINGS,
            folder.stem if root in keys else folder.name,
            "".join(map(str, [*lengths, *filter(None, times)])).encode(),
        )
        summary = f"{len(lengths):,} episodes, {sum(lengths.values()):,} frames."
        files = {join(key, name): content for name, content in files.items()}
        delivery = PendingDelivery(folder, key, summary, files, recording.findings)
        checked.append(
            PendingRecording(
                delivery, recording.channels, set(lengths), None in purposes, survey, assumed
            )
        )
    return checked


def _files_to_copy(
    source: LocalStore, root: str, keys: list[str]
) -> tuple[dict[str, Path], str, str]:
    """By their names in the inbox: all the files, the sidecar to write to, and the last file."""
    contents = [] if root in keys else keys
    reader = reader_for(root, contents)
    assert reader is not None
    folder = join(root if contents else dirname(root), "")
    paths = {key.removeprefix(folder): source.root / key for key in keys}
    return (
        {name: path for name, path in paths.items() if not (contents and is_stray(name))},
        reader.sidecars(root, contents)[-1].removeprefix(folder),
        reader.copied_last(root, contents).removeprefix(folder),
    )


def _with_note(delivery: PendingDelivery, note: str) -> PendingDelivery:
    return delivery._replace(summary=f"{delivery.summary} {note}".strip())


def _bytes(content: Path | bytes) -> bytes:
    return content if isinstance(content, bytes) else content.read_bytes()


def _purpose_note(project: Project, survey: Survey) -> str:
    if survey.takeover_frames == survey.frames:
        return "A person drove throughout, so each episode counts as a correction."
    purpose = project.settings.collect.purpose
    corrects = survey.takeovers and purpose == "production"
    more = f", and its {survey.takeovers:,} takeovers as corrections" if corrects else ""
    return f"It states no purpose, so counts as {purpose}{more}."


def _duplicates_note(
    project: Project, data: ProjectData, delivery: PendingDelivery, known: Collection[str]
) -> str:
    roots = data.catalogue.table["recording"][list(known)]
    if (elsewhere := roots[~roots.map(as_named).str.startswith(as_named(delivery.key))]).empty:
        return ""
    return (
        f"{len(elsewhere):,} have the readings of episodes in "
        f"{project.store.locate(elsewhere.iloc[0])}. Copies add nothing, and keep that origin."
    )


def _replace_partial_copy(store: Store, delivery: PendingDelivery) -> PendingDelivery:
    """A text file replaces an earlier copy that was delivered while it was still being written."""
    texts = [key for key in delivery.files if key.lower().endswith((".csv", ".tsv"))]
    if len(texts) != 1 or not delivery.source.is_file():
        return delivery
    (key,), inbox = texts, dirname(delivery.key)
    whole = _bytes(delivery.files[key])
    for entry in store.list(inbox):
        if entry.size <= len(whole) and as_named(entry.key) == as_named(key):
            earlier, tag = store.read(entry.key)
            if whole.startswith(earlier):
                place = entry.key if key == delivery.key else dirname(entry.key)
                files = {k.replace(delivery.key, place, 1): v for k, v in delivery.files.items()}
                delivery = delivery._replace(key=place, files=files)
                if whole == earlier:
                    return delivery
                delivery = delivery._replace(replaces={entry.key: tag})
                return _with_note(delivery, "It completes an earlier delivery.")
    return delivery


def _correcting(
    store: Store,
    delivery: PendingDelivery,
    owners: set[str],
    origin: Origin,
    mapping: TableMapping | None,
) -> PendingDelivery:
    """For a recording that was delivered before, `--set` changes its sidecar in the inbox.

    `owners` hold its episodes. A dataset that was delivered as it grew is in several folders.
    """
    (sidecar,) = (key for key, content in delivery.files.items() if isinstance(content, bytes))
    folders = {delivery.key} | {one for one in owners if as_named(one) == as_named(delivery.key)}
    files, replaces = dict(delivery.files), dict(delivery.replaces)
    for key in (sidecar.replace(delivery.key, folder, 1) for folder in folders):
        try:
            stored, tag = store.read(key)
        except Missing:
            files.setdefault(key, with_origin(None, origin, mapping))
            continue
        if (wanted := with_origin(stored, origin, mapping)) != stored:
            files[key], replaces[key] = wanted, tag
    changed = replaces != delivery.replaces
    delivery = delivery._replace(files=files, replaces=replaces)
    return _with_note(delivery, "Its origin in the inbox is changed.") if changed else delivery


def _is_recording(path: Path, mapping: TableMapping) -> bool:
    """Sheets of labels and of outcomes have a column `outcome`, and no column of a channel."""
    if not isinstance(reader := reader_for(path.name), SheetReader):
        return reader is not None or path.name == METADATA
    check_size(path.stat().st_size, str(path))
    try:
        columns = read_sheet(path.read_bytes(), str(path), ("outcome",)).columns
    except NoHeader:
        with suppress(NoHeader):
            return bool(read_sheet(path.read_bytes(), str(path), (mapping.time,)))
        return (path.parent / SIDECAR).exists() or path.with_suffix(f".{SIDECAR}").exists()
    return any(column.startswith("observation.") for column in columns)


def _check_sheet(
    project: Project, project_data: ProjectData, path: Path, kind: SheetKind | None
) -> PendingDelivery:
    data, name = path.read_bytes(), str(path)
    if (kind or _kind_of(data, name)) == "labels":
        frames, settings = project_data.catalogue.table["frames"].to_dict(), project.settings
        read = read_delivery(data, name, settings.taxonomy, frames, settings.channels)
        inbox, summary = folders.LABELS, f"{len(read):,} labels."
        if isinstance(export := read[0], Export):
            count = len({label.judgement for label in export.labels if label})
            summary = " ".join([f"{count:,} labels.", *export.warnings])
    elif is_trial_sheet(data, name):
        plan, rows = read_trials(data, name, project_data.plans)
        inbox, summary = folders.OUTCOMES, f"{len(rows):,} trial outcomes for {plan}."
    else:
        results = read_line_results(data, name)
        inbox, summary = folders.OUTCOMES, f"{len(results):,} end-of-line results."
        if not unread(project, project.record(), [folders.RECORDINGS]):
            lost = len(join_results(results, project_data.catalogue.table).left_out)
            summary += f" {lost:,} fit no one attempt so far." if lost else ""
    key = _key(inbox, path.stem, data) + path.suffix
    return PendingDelivery(path, key, summary, {key: data})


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


def _key(inbox: str, name: str, content: bytes) -> str:
    """The key includes a digest, so two files of one name are both kept, and a copy is not."""
    return f"{inbox}/{name.lstrip('.~')}-{hashlib.sha256(content).hexdigest()[:8]}"
