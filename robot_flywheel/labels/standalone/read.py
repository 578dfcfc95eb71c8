"""Label files read with no project, where any column or control is a field."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, cast
from unicodedata import normalize

from robot_flywheel.errors import InputError
from robot_flywheel.labels import keypoints
from robot_flywheel.labels.answers import typed_segments
from robot_flywheel.labels.label import Keypoint, Track
from robot_flywheel.labels.studio.export import Annotation, is_export, read_snapshot
from robot_flywheel.labels.studio.fields import EPISODE_KEYS
from robot_flywheel.labels.studio.frames import Lengths
from robot_flywheel.labels.studio.history import AnnotationSync, History, Snapshot
from robot_flywheel.labels.taxonomy import TRACKS
from robot_flywheel.sheets.sheet import Row, column_key, read_sheet

_BLANK = ("", "-", "n/a", "na")
_SUMMARY_ROW = re.compile(r"(grand |sub)?totals?:?|sum|average", re.IGNORECASE)
_NO_FIELD = re.compile(r"episode|annotator|batch|taxonomy_version|(note|comment|remark)s?")
_BATCH_CONTEXT = {"recording", "episode_index", "frames", "video", "reason", "guess", "clip"}
_BATCH_CONTEXT |= {"task", "picture", keypoints.WANTED_COLUMN}
_EPISODES_SHOWN = 10


@dataclass(frozen=True)
class Entry:
    """What one person said of one episode."""

    place: str
    """The file, and the line or task."""
    episode: str
    annotator: str
    batch: str
    values: dict[str, str]
    """By field, without the blank ones."""
    segments: list[tuple[str, str, int, int]]
    """Track, label, start and stop: 0-based and half-open."""
    keypoints: list[Keypoint]


@dataclass
class Warnings:
    """Warnings, each given once with the episodes that it applies to."""

    found: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def add(self, message: str, episodes: Iterable[str]) -> None:
        for episode in episodes:
            self.found[message].append(episode)

    def sentences(self) -> list[str]:
        return [f"{text} {_listed([*dict.fromkeys(ids)])}" for text, ids in self.found.items()]


def read_entries(
    files: Mapping[str, bytes], lengths: Mapping[str, int], log: Warnings
) -> list[Entry]:
    """Sheets and Label Studio exports, oldest first, less what a later export shows deleted."""
    sync = AnnotationSync(History())
    standing: dict[object, Entry] = {}
    for name, data in files.items():
        snapshot, entries = _read(data, name, lengths, log)
        if snapshot is None:
            standing |= {(name, position): entry for position, entry in enumerate(entries)}
            continue
        changes, by_version = (
            sync.take(snapshot),
            dict(zip(snapshot.versions, entries, strict=True)),
        )
        gone = [standing.pop(key).episode for key in changes.deleted]
        log.add(f"{name} lacks an earlier export's annotation, which counts as deleted.", gone)
        for version in changes.answered:
            standing.pop(version.key, None)
            standing[version.key] = by_version[version]
    if not standing:
        raise _no_label(", ".join(files))
    return list(standing.values())


def _read(
    data: bytes, name: str, lengths: Mapping[str, int], log: Warnings
) -> tuple[Snapshot | None, list[Entry]]:
    if name.lower().endswith("episodes.jsonl"):
        raise InputError(f"{name} lists episodes' lengths, not labels. Pass it with --lengths.")
    exported = is_export(data, name)
    snapshot, entries = (
        _from_export(data, name, lengths, log) if exported else (None, _from_sheet(data, name))
    )
    emptied = snapshot and snapshot.tasks and not entries
    if not (emptied or any(one.values or one.segments or one.keypoints for one in entries)):
        unread = [text for text in log.found if text.startswith(name) and "not read" in text]
        raise _no_label(name, *(text.removeprefix(f"{name}: ") for text in unread))
    return snapshot, [_each_point_once(entry, log) for entry in entries]


def _no_label(name: str, *causes: str) -> InputError:
    advice = "Fill in a field for at least one episode."
    return InputError(" ".join([f"{name} holds no label.", *causes, advice]))


def _each_point_once(entry: Entry, log: Warnings) -> Entry:
    points = [point._replace(name=column_key(point.name)) for point in entry.keypoints]
    counts = Counter(point.name for point in points)
    if len(counts) < len(points):
        log.add("A keypoint that someone marked twice is left out.", [entry.episode])
    return replace(entry, keypoints=sorted(point for point in points if counts[point.name] == 1))


def _listed(episodes: list[str]) -> str:
    hidden = len(episodes) - _EPISODES_SHOWN
    more = f" and {hidden} more" if hidden > 0 else ""
    return f"Episode{'s' * (len(episodes) > 1)}: {', '.join(episodes[:_EPISODES_SHOWN])}{more}."


def _from_sheet(data: bytes, name: str) -> list[Entry]:
    sheet = read_sheet(data, name, required=("episode", "annotator"))
    rows = [row for row in sheet.rows if not _SUMMARY_ROW.fullmatch(row.text("episode"))]
    context = _BATCH_CONTEXT if "batch" in sheet.columns else set()
    columns = [c for c in sheet.columns if not _NO_FIELD.fullmatch(c) and c not in context]
    tracks = [column for column in columns if _holds_segments(column, rows)]
    apart = {*tracks, keypoints.COLUMN}
    entries: dict[tuple[str, ...], Entry] = {}
    for row in rows:
        cells = {c: text for c in columns if (text := _tidy(row.text(c))).lower() not in _BLANK}
        if not cells:
            continue
        for column in ("episode", "annotator"):
            if not row.text(column):
                raise row.error(column, "it is blank. Fill it in on every row that has a label.")
        entry = Entry(
            place=f"{name}, line {row.line}",
            episode=_episode(row.text("episode")),
            annotator=_tidy(row.text("annotator")),
            batch=row.text("batch"),
            values={column: text for column, text in cells.items() if column not in apart},
            segments=[s for t in tracks if t in cells for s in typed_segments(row, cast(Track, t))],
            keypoints=list(keypoints.typed_keypoints(row)) if keypoints.COLUMN in cells else [],
        )
        key = (entry.episode.casefold(), entry.annotator.casefold(), entry.batch)
        first = entries.setdefault(key, entry)
        if first is not entry and _content(first) != _content(entry):
            raise row.error(
                "episode",
                f"{entry.annotator} labelled {entry.episode} differently at {first.place}. "
                "Remove one of the rows.",
            )
    return list(entries.values())


def _holds_segments(column: str, rows: list[Row]) -> bool:
    """A track's column may also hold one class for the whole episode, with no frames."""
    framed = (re.search(r"\D \(?\d", row.text(column)) for row in rows)
    return column == "segments" or (column in TRACKS and any(framed))


def _content(entry: Entry) -> object:
    values = {name: column_key(text) for name, text in entry.values.items()}
    return values, entry.segments, entry.keypoints


def _tidy(text: str) -> str:
    return " ".join(normalize("NFKC", text).split())


def _episode(text: str) -> str:
    """Spreadsheets and data frames write episode 12 as 12.0."""
    return re.sub(r"^([0-9]+)[.,]00?$", r"\1", _tidy(text))


def _from_export(
    data: bytes, name: str, lengths: Mapping[str, int], log: Warnings
) -> tuple[Snapshot, list[Entry]]:
    known = Lengths(lambda episode: lengths.get(_episode(episode).casefold()))
    snapshot, annotations = read_snapshot(data, name, known)
    annotations = [replace(one, episode=_episode(one.episode)) for one in annotations]
    for annotation in annotations:
        for warning in annotation.warnings:
            log.add(f"{name}: {warning}", [annotation.episode])
    plain = json.loads(data)
    labelled = {annotation.episode for annotation in annotations}
    _survey(plain if isinstance(plain, list) else [plain], labelled, name, log)
    return snapshot, [_entry(annotation, name) for annotation in annotations]


def _entry(annotation: Annotation, name: str) -> Entry:
    values = {control: "; ".join(sorted(picked)) for control, picked in annotation.choices.items()}
    values |= {control: f"{number:.15g}" for control, number in annotation.numbers.items()}
    ranges = dict(annotation.ranges)
    if onset := ranges.pop("onset", None):
        values["onset"] = str(onset[0].start)
    return Entry(
        place=f"{name}, task {annotation.task}",
        episode=annotation.episode,
        annotator=annotation.annotator or "unnamed",
        batch=annotation.batch or "",
        values={_field_name(control): _tidy(text) for control, text in values.items()},
        segments=[(control, *one) for control, drawn in ranges.items() for one in drawn],
        keypoints=annotation.keypoints,
    )


def _field_name(control: str) -> str:
    """Clear of the keys that sit beside the fields in a summary."""
    key = column_key(control)
    return f"{key}_choice" if key in ("episode", "segments", "keypoints") else key


def _survey(tasks: list[dict[str, Any]], labelled: set[str], name: str, log: Warnings) -> None:
    """Warn of what the tasks hold besides annotations."""
    held = []
    for task in tasks:
        data = task["data"] if "data" in task and "annotation_id" not in task else task
        named = (_episode(str(data[key])) for key in EPISODE_KEYS if data.get(key) is not None)
        episode = next(named, f"task {task.get('id')}")
        held.append((str(task.get("id")), episode))
        flat = [task] if task.get("annotation_id") or task.get("annotator") else []
        given = flat if data is task else task.get("annotations") or []
        if any(isinstance(one, dict) and one.get("was_cancelled") for one in given):
            log.add(f"{name}: A task was skipped.", [episode])
        elif not given and episode not in labelled:
            log.add(f"{name}: Nobody has labelled the task.", [episode])
    pairs = [pair for pair in dict.fromkeys(held) if pair[0] != "None"]
    ids, episodes = Counter(id_ for id_, _ in pairs), Counter(episode for _, episode in pairs)
    log.add(
        f"{name}: Task ids repeat, so tasks are told apart by episode.",
        (episode for id_, episode in pairs if ids[id_] > 1),
    )
    log.add(
        f"{name}: There is a duplicate task, and its labels are pooled with the first's.",
        (episode for episode, count in episodes.items() if count > 1),
    )
