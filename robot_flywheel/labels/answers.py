"""The cells of a label sheet: how segments are typed, and an annotation as the row it would be."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from robot_flywheel.errors import InputError
from robot_flywheel.labels import keypoints
from robot_flywheel.labels.label import Segment, Track
from robot_flywheel.labels.studio.export import Annotation
from robot_flywheel.labels.taxonomy import TRACKS
from robot_flywheel.sheets.sheet import Row, column_key

_SEPARATOR = re.compile(r"[;,|\r\n]")
_FRAMES = re.compile(r"(?<=[\s:@=(])(-?[0-9]{1,9})(?: ?(?:[-\u2013\u2014]|to) ?([0-9]{1,9}))?\)?$")


def segment_cells(segments: Iterable[Segment]) -> dict[str, str]:
    """A cell for each track that has segments, as in `reach 0-39; grasp 40-55` or `contact 41`.

    People type the first and the last frame, so the second number is `stop - 1`.
    """
    typed: dict[str, list[str]] = {}
    for track, label, start, stop in segments:
        frames = f"{start}-{stop - 1}" if stop - start > 1 else f"{start}"
        typed.setdefault(track, []).append(f"{label} {frames}")
    return {track: "; ".join(parts) for track, parts in typed.items()}


def typed_segments(row: Row, track: Track) -> Iterator[Segment]:
    """The segments in a cell, with their names as typed."""
    for part in _SEPARATOR.split(row.text(track)):
        if not (part := " ".join(part.split())):
            continue
        frames = _FRAMES.search(part)
        name = part[: frames.start()].rstrip(" :@=(") if frames else ""
        if not (frames and name):
            raise row.error(
                track,
                f"{part[:80]!r} is not a name and its frames. Write NAME FIRST-LAST or NAME FRAME, "
                "with ; between several, as in `reach 0-39; grasp 40-55`.",
            )
        first, last = int(frames[1]), int(frames[2] or frames[1])
        if last < first:
            raise row.error(track, f"{part[:80]!r} ends before it starts. Swap the frames.")
        yield Segment(track, name, first, last + 1)


@dataclass(frozen=True)
class _TaskRow(Row):
    """A row whose `line` is the id of its task."""

    def error(self, column: str, problem: str) -> InputError:
        return InputError(f"{self.sheet}, task {self.line}, {column}: {problem}")


def as_row(annotation: Annotation, name: str) -> Row:
    """Controls are named after the sheet's columns, so that one set of checks serves both."""
    worded = annotation.choices | annotation.texts
    cells = {column_key(control): "; ".join(parts).strip() for control, parts in worded.items()}
    cells |= {column_key(control): f"{n:.15g}" for control, n in annotation.numbers.items()}
    ranges = {column_key(control): drawn for control, drawn in annotation.ranges.items()}
    cells |= segment_cells(
        Segment(track, *drawn) for track in TRACKS for drawn in ranges.get(track, [])
    )
    # Someone who overturns a guess of failure seldom finds and deletes the guessed mark as well.
    if "onset" in ranges and cells.get("outcome") != "success":
        cells["onset"] = str(ranges["onset"][0].start)
    if annotation.keypoints:
        cells[keypoints.COLUMN] = keypoints.keypoints_cell(annotation.keypoints)
    context = {
        "episode": annotation.episode,
        "batch": annotation.batch or "",
        "taxonomy_version": annotation.taxonomy_version or "",
    }
    unread = dict.fromkeys(ranges, "")  # kept, so that a message can name them
    return _TaskRow(
        name, annotation.task, unread | {"annotator": annotation.annotator} | cells | context
    )
