"""Label Studio's exports, full or JSON-MIN, whatever the project called its controls."""

import json
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from posixpath import basename, splitext
from typing import Any, NamedTuple

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, RootModel

from robot_flywheel.errors import InputError
from robot_flywheel.labels.label import Keypoint
from robot_flywheel.labels.studio.fields import EPISODE_KEYS, MARKS, PLOT_AXIS
from robot_flywheel.labels.studio.frames import FrameScale, Lengths, Timeline, frame_scales
from robot_flywheel.labels.studio.history import UNDATED, Snapshot, Task, Version
from robot_flywheel.labels.studio.json_min import as_full
from robot_flywheel.schema import parse_json, validate
from robot_flywheel.sheets.grids import check_size
from robot_flywheel.store.objects import digest_of

_JSON_START = re.compile(rb'(\xef\xbb\xbf)?\s*(\[\s*[{\]]|\{\s*")')
_MADE_AT = re.compile(r"-at-(\d{4}-\d\d-\d\d-\d\d-\d\d)")
"""As in project-3-at-2026-03-01-08-30-1a2b3c4d.json, which is in UTC."""
_READ = (
    *("choices", "textarea", "number", "rating"),
    *("timelinelabels", "timeserieslabels", "keypointlabels"),
)


class Range(NamedTuple):
    """Frames `start` to `stop`: 0-based and half-open. Neighbours may share a frame."""

    label: str
    start: int
    stop: int


@dataclass(frozen=True)
class Annotation:
    """One person's answers to one task, by the name of the control that took each."""

    episode: str
    """From the task's data; failing that its video's name, or else `task 7`."""
    annotator: str
    """An email address, `user 3`, or empty."""
    batch: str | None
    task: int
    """The task's id, or its place in the file."""
    taxonomy_version: str | None = None
    """As the task states it."""
    choices: dict[str, list[str]] = field(default_factory=dict)
    texts: dict[str, list[str]] = field(default_factory=dict)
    numbers: dict[str, float] = field(default_factory=dict)
    ranges: dict[str, list[Range]] = field(default_factory=dict)
    """In order of start. In a batch's own project, by track: onset, phase, event, gripper."""
    keypoints: list[Keypoint] = field(default_factory=list)
    """Of every control."""
    picture_sizes: set[tuple[int, int]] = field(default_factory=set)
    """The width and height of what the keypoints were marked on."""
    warnings: list[str] = field(default_factory=list)


class _Part(BaseModel):
    """An export holds much more than is read here, so unknown keys are let through."""

    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)


class _Frames(_Part):
    start: int
    end: int | None = None


class _Value(_Part):
    model_config = ConfigDict(extra="allow")

    choices: list[str] = []
    text: list[str] | str = []
    number: float | None = None
    rating: float | None = None
    ranges: list[_Frames] = []
    timelinelabels: list[str] = []
    start: float | str | None = None
    end: float | str | None = None
    timeserieslabels: list[str] = []
    x: float | None = None
    y: float | None = None
    keypointlabels: list[str] = []
    frames: float | None = Field(default=None, alias="framesCount")
    duration: float | None = None


class _Result(_Part):
    from_name: str = ""
    type: str = ""
    """JSON-MIN does not say."""
    value: _Value = _Value()
    original_width: int | None = None
    original_height: int | None = None


class _User(_Part):
    id: int
    email: str = ""


class _Annotation(_Part):
    id: int | str | None = None
    created_at: datetime | None = None
    completed_by: int | _User | str | None = None
    was_cancelled: bool = False
    updated_at: AwareDatetime | None = None
    result: list[_Result]


class _Task(_Part):
    id: int | None = None
    project: int | None = None
    updated_at: AwareDatetime | None = None
    pulled_at: AwareDatetime | None = None
    data: dict[str, Any]
    annotations: list[_Annotation] = []


def is_export(data: bytes, name: str) -> bool:
    return name.lower().endswith(".json") or bool(_JSON_START.match(data))


def read_snapshot(data: bytes, name: str, lengths: Lengths) -> tuple[Snapshot, list[Annotation]]:
    """With an annotation for each of the snapshot's versions, in the episode's own frames."""
    tasks = [(task, _place_of(task, at)) for at, task in enumerate(_tasks(data, name), start=1)]
    timelines: dict[str, Timeline | None] = {}
    for task, place in tasks:
        timelines[place.episode] = timelines.get(place.episode) or _timeline(task)
    scale, read = frame_scales(timelines, lengths, name), []
    for position, (task, place) in enumerate(tasks, start=1):
        for given in task.annotations:
            if not given.was_cancelled:
                own = _read(task, given, place, position, scale.get(place.episode, FrameScale()))
                read.append((_version(place, given, own), own))
    read.sort(key=lambda pair: pair[0].updated)
    annotations = [annotation for _, annotation in read]
    _warn_of_bare_ends(annotations)
    pulled = next((task.pulled_at for task, _ in tasks if task.pulled_at), None)
    snapshot = Snapshot(
        tuple(version for version, _ in read),
        tuple((place, task.updated_at or UNDATED) for task, place in tasks),
        pulled or _made_at(name),
        bool(pulled),
    )
    return snapshot, annotations


def _tasks(data: bytes, name: str) -> list[_Task]:
    check_size(len(data), name)
    plain = parse_json(RootModel[Any], data, name).root
    tasks = []
    for position, entry in enumerate(plain if isinstance(plain, list) else [plain], start=1):
        if not isinstance(entry, dict):
            raise InputError(
                f"{name} is not a Label Studio export: entry {position} is not a task. "
                "Export the project as JSON or JSON-MIN."
            )
        full = entry if "data" in entry and "annotation_id" not in entry else as_full(entry)
        tasks.append(validate(_Task, full, f"{name}, entry {position}"))
    return tasks


def _place_of(task: _Task, position: int) -> Task:
    episode = (
        _text(task.data, *EPISODE_KEYS)
        or splitext(basename(_text(task.data, "video", "video_url") or ""))[0]
        or f"task {task.id or position}"
    )
    return Task(_text(task.data, "batch"), episode, task.id, task.project)


def _made_at(name: str) -> datetime | None:
    """The end of the minute that the file's name gives."""
    if found := _MADE_AT.search(basename(name)):
        with suppress(ValueError, OverflowError):
            minute = datetime.strptime(found[1], "%Y-%m-%d-%H-%M").replace(tzinfo=UTC)
            return minute + timedelta(minutes=1, microseconds=-1)
    return None


def _timeline(task: _Task) -> Timeline | None:
    values = (result.value for given in task.annotations for result in given.result)
    counted = (one for one in values if one.frames and one.frames >= 1)
    return next((Timeline(round(one.frames or 0), one.duration) for one in counted), None)


def _version(task: Task, given: _Annotation, read: Annotation) -> Version:
    """Ids recur on another server. The time of creation tells them apart, or else the annotator."""
    maker = given.created_at.isoformat() if given.created_at and given.id else read.annotator
    key = json.dumps([task.batch, task.episode, given.id, maker])
    answers = [read.choices, read.texts, read.numbers, read.ranges, sorted(read.keypoints)]
    digest = digest_of(json.dumps(answers, sort_keys=True).encode())
    return Version(digest_of(key.encode())[-16:], task, given.updated_at or UNDATED, digest[-16:])


def _read(
    task: _Task, given: _Annotation, place: Task, position: int, scale: FrameScale
) -> Annotation:
    read = Annotation(
        episode=place.episode,
        annotator=_name_of(given.completed_by),
        batch=place.batch,
        task=task.id or position,
        taxonomy_version=_text(task.data, "taxonomy_version"),
    )
    for result in given.result:
        control, value = result.from_name, result.value
        if kind := _unread(result):
            of = f" in {control}" if control else ""
            read.warnings.append(f"Results of the type {kind}{of} are not read.")
            continue
        if value.choices:
            read.choices.setdefault(control, []).extend(value.choices)
        if value.text:
            typed = [value.text] if isinstance(value.text, str) else value.text
            read.texts.setdefault(control, []).extend(typed)
        if (figure := value.rating if value.number is None else value.number) is not None:
            read.numbers[control] = figure
        if value.keypointlabels:
            _add_keypoints(result, read)
        marked = _on_timeline(control, value, read.warnings)
        drawn = [Range(label, *scale.apply(start, stop)) for label, start, stop in marked]
        if drawn and scale.warning and scale.warning not in read.warnings:
            read.warnings.append(scale.warning)
        drawn += _on_plot(control, value, task.data.get(PLOT_AXIS) == "frame", read.warnings)
        for label, start, stop in drawn:
            track, _, name = label.rpartition(": ") if control == MARKS else ("", "", label)
            read.ranges.setdefault(track or control, []).append(Range(name, start, stop))
    for ranges in read.ranges.values():
        ranges.sort(key=lambda drawn: (drawn.start, drawn.stop, drawn.label))
    if not given.result:
        read.warnings.append("It was submitted with no answers.")
    return read


def _unread(result: _Result) -> str | None:
    """Its type, if that is not read. In JSON-MIN, the keys of its value stand for that."""
    if result.type:
        return None if result.type.lower() in _READ else result.type
    extra, given = result.value.model_extra or {}, result.value.model_fields_set
    if "sequence" in extra:
        return "videorectangle"
    if given & {*_READ, "ranges"} or given == {"text"}:
        return None
    return next((key for key in extra if key.endswith("labels")), ", ".join(extra) or None)


def _add_keypoints(result: _Result, read: Annotation) -> None:
    """Percentages run from edge to edge of the picture as stored, however it was turned to view."""
    value, width, height = result.value, result.original_width, result.original_height
    if value.x is None or value.y is None or not (width and height):
        raise InputError(
            f"Task {read.task} has a keypoint without x, y, original_width and original_height. "
            "Export it again from Label Studio, as JSON."
        )
    x, y = value.x / 100 * width - 0.5, value.y / 100 * height - 0.5
    read.keypoints.extend(Keypoint(name, x, y) for name in value.keypointlabels)
    read.picture_sizes.add((width, height))


def _on_timeline(control: str, value: _Value, warnings: list[str]) -> list[Range]:
    ranges = []
    for frames in value.ranges:
        if frames.end is None:
            warnings.append(f"A range in {control} has no end, and is read as one frame.")
        first, last = sorted((frames.start, frames.start if frames.end is None else frames.end))
        # The timeline counts from 1 and includes its end, though a range can be dragged to 0.
        start, stop = (first or 1) - 1, last or 1
        ranges += [Range(label, start, stop) for label in value.timelinelabels or [""]]
    return ranges


def _on_plot(control: str, value: _Value, in_frames: bool, warnings: list[str]) -> list[Range]:
    if not value.timeserieslabels:
        return []
    if not (in_frames and isinstance(value.start, float) and isinstance(value.end, float)):
        warnings.append(f"A range in {control} is left out: it is in a plot's time, not in frames.")
        return []
    first, last = sorted((round(value.start), round(value.end)))
    return [Range(label, first, last + 1) for label in value.timeserieslabels]


def _warn_of_bare_ends(annotations: list[Annotation]) -> None:
    """Some people mark only where each segment ends. For a control of events, that is normal."""
    spanning: Counter[str] = Counter()
    for annotation in annotations:
        for control, ranges in annotation.ranges.items():
            spanning[control] += sum(1 if stop - start > 1 else -1 for _, start, stop in ranges)
    for annotation in annotations:
        for control, ranges in annotation.ranges.items():
            bare = len(ranges) > 1 and all(stop - start == 1 for _, start, stop in ranges)
            if bare and spanning[control] > 0:
                annotation.warnings.append(
                    f"Every range in {control} is a single frame, where others drew whole "
                    "segments: perhaps only their ends were marked."
                )


def _text(data: dict[str, Any], *keys: str) -> str | None:
    found = (str(data[key]).strip() for key in keys if data.get(key) is not None)
    return next(filter(None, found), None)


def _name_of(user: int | _User | str | None) -> str:
    if isinstance(user, _User):
        return user.email or _name_of(user.id)
    return f"user {user}" if isinstance(user, int) else user or ""
