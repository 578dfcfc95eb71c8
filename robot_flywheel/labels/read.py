"""Labels as they come back, checked against the taxonomy and the project's episodes."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from difflib import get_close_matches

from robot_flywheel.episodes.channels import Camera, Channels
from robot_flywheel.episodes.outcome_words import OUTCOME_WORDS
from robot_flywheel.errors import InputError
from robot_flywheel.labels.answers import as_row, typed_segments
from robot_flywheel.labels.keypoints import typed_keypoints
from robot_flywheel.labels.label import UNNAMED, Keypoint, Label, Segment
from robot_flywheel.labels.ledger import Export
from robot_flywheel.labels.studio.export import Annotation, is_export, read_snapshot
from robot_flywheel.labels.studio.frames import Lengths
from robot_flywheel.labels.taxonomy import CHOICES, TRACKS, Group, Taxonomy
from robot_flywheel.sheets.sheet import Row, read_sheet

_PROBLEMS_SHOWN = 10
_NO_ANSWER = ("", "-", "none", "n/a", "na", "unsure", "?")
_OPTIONAL = {column: column for column in ("onset", "exclude", "keypoints", *CHOICES, *TRACKS)} | {
    "gripper_state": "gripper"
}
_SUMMARY_ROWS = ("total", "totals", "subtotal", "grand total", "sum", "average")


def read_labels(
    data: bytes,
    name: str,
    taxonomy: Taxonomy,
    frames: Mapping[str, int],
    camera: Camera | None = None,
) -> list[Label]:
    """Read a Label Studio export or a filled-in sheet: every label in it, or an InputError.

    `frames` maps each known episode's id to its length. Keypoints must lie in `camera`'s picture.
    """
    if is_export(data, name):
        given = _export(data, name, taxonomy, frames, camera, None).labels
    else:
        given = _labels(_sheet_rows(data, name), name, False, taxonomy, frames, camera)
    if not (labels := {label.judgement: label for label in given if label}):
        raise _no_label(name, [])
    return list(labels.values())


def read_delivery(
    data: bytes, name: str, taxonomy: Taxonomy, frames: Mapping[str, int], channels: Channels
) -> list[Label | Export]:
    """What a file adds to a ledger. An export with no annotation left may still delete some."""
    if is_export(data, name):
        return [_export(data, name, taxonomy, frames, channels.first_camera, channels.fps)]
    return [*read_labels(data, name, taxonomy, frames, channels.first_camera)]


def _export(
    data: bytes,
    name: str,
    taxonomy: Taxonomy,
    frames: Mapping[str, int],
    camera: Camera | None,
    fps: float | None,
) -> Export:
    lengths = Lengths(lambda episode: frames.get(episode) or frames.get(episode.lower()), fps)
    snapshot, annotations = read_snapshot(data, name, lengths)
    if not annotations and any(task.id or snapshot.pulled for task, _ in snapshot.tasks):
        return Export(snapshot, ())
    labels = _labels(_export_rows(annotations, name, camera), name, True, taxonomy, frames, camera)
    said = Counter(warning for one in annotations for warning in set(one.warnings))
    warnings = [f"{name}, in {count:,} of its annotations: {text}" for text, count in said.items()]
    return Export(snapshot, labels, tuple(sorted(warnings)[:_PROBLEMS_SHOWN]))


def _labels(
    rows: list[Row],
    name: str,
    exported: bool,
    taxonomy: Taxonomy,
    frames: Mapping[str, int],
    camera: Camera | None,
) -> tuple[Label | None, ...]:
    """One for each row."""
    labels: dict[tuple[str, str], Label] = {}
    each, problems = [], []
    for row in rows:
        try:
            each.append(label := _label(row, taxonomy, frames, camera))
            if label is None:
                continue
            # An export dates its annotations, so the latest wins. A sheet's order says nothing.
            if not exported and labels.get(label.judgement, label) != label:
                raise row.error(
                    "episode",
                    f"{label.annotator} labelled {label.episode} differently on an earlier line. "
                    "Remove one of the rows, or name the annotator of each.",
                )
            labels[label.judgement] = label
        except InputError as problem:
            problems.append(str(problem))
    if problems:
        hidden = len(problems) - _PROBLEMS_SHOWN
        more = [f"... and {hidden} more."] if hidden > 0 else []
        raise InputError("\n".join(problems[:_PROBLEMS_SHOWN] + more))
    if not labels:
        raise _no_label(name, rows if exported else [])
    return tuple(each)


def _no_label(name: str, rows: list[Row]) -> InputError:
    found = ", ".join(dict.fromkeys(column for row in rows for column in row.cells))
    hint = f" Its fields are: {found[:300]}." if found else ""
    return InputError(f"{name} holds no label. Give at least one episode an outcome.{hint}")


def _export_rows(annotations: list[Annotation], name: str, camera: Camera | None) -> list[Row]:
    rows = []
    for annotation in annotations:
        rows.append(row := as_row(annotation, name))
        for width, height in annotation.picture_sizes:
            if camera and (width, height) != (camera.width, camera.height):
                raise row.error(
                    "keypoints",
                    f"they were marked on a picture of {width}x{height}, and the camera's is "
                    f"{camera.width}x{camera.height}. Mark the batch's own, in frames/.",
                )
    _refuse_misspelt(name, "control", {control for row in rows for control in row.cells})
    return rows


def _sheet_rows(data: bytes, name: str) -> list[Row]:
    sheet = read_sheet(data, name, required=("episode", "outcome"))
    _refuse_misspelt(name, "column", sheet.columns)
    return [row for row in sheet.rows if row.text("episode").lower() not in _SUMMARY_ROWS]


def _refuse_misspelt(name: str, kind: str, found: Collection[str]) -> None:
    """These are optional, so a slip in a name would silently lose what training needs."""
    for spelling, column in _OPTIONAL.items():
        near = get_close_matches(spelling, sorted(found), n=1, cutoff=0.8)
        if near and column not in found:
            raise InputError(
                f"{name} has a {kind} {near[0]!r} and none called {column!r}. Rename it."
            )


def _label(
    row: Row, taxonomy: Taxonomy, frames: Mapping[str, int], camera: Camera | None
) -> Label | None:
    """None if nobody has filled the row in."""
    outcome = row.choice("outcome", OUTCOME_WORDS)
    named = {field: _class(row, field, taxonomy, group) for field, group in CHOICES.items()}
    segments = _segments(row, taxonomy)
    points = _keypoints(row, taxonomy, camera)
    mode = named["failure_mode"]
    onset = row.integer("onset") if _applies(row, "onset") else None
    exclude = _applies(row, "exclude") and bool(row.flag("exclude"))
    if mode is not None or onset is not None:
        given = f"failure_mode is {mode!r}" if mode else f"onset is {onset}"
        if outcome is None:
            raise row.error("outcome", f"it is blank, but {given}. Write failure or recovered.")
        if outcome == "success":
            raise row.error(
                "outcome",
                f"it is success, but {given}. Write failure or recovered, or clear the other.",
            )
    if not (outcome or exclude or segments or points or any(named.values()) or row.text("note")):
        return None
    episode = _episode(row, frames)
    marked = [(s.track, frame) for s in segments for frame in (s.start, s.stop - 1)]
    for column, frame in [("onset", onset), *marked]:
        if frame is not None and not 0 <= frame < frames[episode]:
            last = frames[episode] - 1
            raise row.error(
                column, f"frame {frame} is outside {episode}. Give a frame from 0 to {last}."
            )
    used = [(CHOICES[field], name) for field, name in named.items() if name]
    used += [(TRACKS[segment.track], segment.label) for segment in segments]
    return Label(
        episode=episode,
        annotator=" ".join(row.text("annotator").split()) or UNNAMED,
        batch=row.text("batch") or None,
        taxonomy_version=_version(row, taxonomy, used),
        outcome=outcome or "unknown",
        failure_mode=mode,
        onset=onset,
        exclude=exclude,
        segments=segments,
        material=named["material"],
        lighting=named["lighting"],
        keypoints=points,
        note=row.text("note"),
    )


def _class(row: Row, column: str, taxonomy: Taxonomy, group: Group) -> str | None:
    """The class that the cell names, in any version of the taxonomy."""
    names = taxonomy.names(group, since=1)
    if not _applies(row, column) and row.text(column).lower() not in map(str.lower, names):
        return None
    return row.choice(column, {name: name for name in names})


def _segments(row: Row, taxonomy: Taxonomy) -> tuple[Segment, ...]:
    segments = set()
    for track, group in TRACKS.items():
        names = {name: name for name in taxonomy.names(group, since=1)}
        for typed in typed_segments(row, track) if _applies(row, track) else ():
            name = replace(row, cells={track: typed.label}).choice(track, names)
            segments.add(typed._replace(label=name or typed.label))
    return tuple(sorted(segments, key=lambda s: (s.start, s.stop, s.track, s.label)))


def _keypoints(row: Row, taxonomy: Taxonomy, camera: Camera | None) -> tuple[Keypoint, ...]:
    points: dict[str, Keypoint] = {}
    names = {name: name for name in taxonomy.points}
    for typed, x, y in typed_keypoints(row) if _applies(row, "keypoints") else ():
        if not names:
            raise row.error("keypoints", "the taxonomy has none. Add them, or clear the cell.")
        name = replace(row, cells={"keypoints": typed}).choice("keypoints", names) or typed
        if name in points:
            raise row.error("keypoints", f"{name} is marked twice. Remove one of the marks.")
        if camera and not (-0.5 <= x <= camera.width - 0.5 and -0.5 <= y <= camera.height - 0.5):
            raise row.error(
                "keypoints",
                f"{name} at {x:g} {y:g} is outside the picture, where x is from 0 to "
                f"{camera.width - 1} and y from 0 to {camera.height - 1}. "
                "Count the picture's own pixels, not those of an enlarged copy.",
            )
        points[name] = Keypoint(name, x, y)
    return tuple(sorted(points.values()))


def _version(row: Row, taxonomy: Taxonomy, used: list[tuple[Group, str]]) -> int:
    """The batch's version, or today's; but an earlier one if the row uses names retired since."""
    stated = row.integer("taxonomy_version")
    if stated is not None and not 1 <= stated <= taxonomy.version:
        raise row.error(
            "taxonomy_version",
            f"it is {stated}, and the project's taxonomy is at version {taxonomy.version}. "
            "Put back the number that the batch gave.",
        )
    latest = stated or taxonomy.version
    earlier = sorted((change - 1 for change in taxonomy.changes if change <= latest), reverse=True)
    return next(
        version
        for version in (latest, *earlier)
        if all(name in taxonomy.names(group, version) for group, name in used)
    )


def _applies(row: Row, column: str) -> bool:
    return row.text(column).lower() not in _NO_ANSWER


def _episode(row: Row, frames: Mapping[str, int]) -> str:
    # No "did you mean" here: ids are digests, so a similar one is just another episode.
    typed = row.text("episode")
    for episode in (typed, typed.lower()):
        if episode in frames:
            return episode
    raise row.error(
        "episode",
        f"{typed[:80]!r} is not an episode of this project. "
        "Use the id that the batch gave, or ingest its recording first.",
    )
