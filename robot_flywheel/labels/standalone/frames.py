"""Warnings about the frames that segments cover, and the file of lengths that they need."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

from pydantic import AliasChoices, BaseModel, ConfigDict, Field

from robot_flywheel.labels.standalone.read import Entry, Warnings
from robot_flywheel.schema import parse_json
from robot_flywheel.sheets.grids import check_size
from robot_flywheel.sheets.sheet import read_sheet


class _Length(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    episode: str = Field(validation_alias=AliasChoices("episode_index", "episode"))
    length: int


def read_lengths(data: bytes, name: str) -> dict[str, int]:
    """Frames by episode: LeRobot's `episodes.jsonl`, or a sheet with `episode` and `length`."""
    check_size(len(data), name)
    if name.lower().endswith(".jsonl"):
        lines = [(n, line) for n, line in enumerate(data.splitlines(), start=1) if line.strip()]
        parsed = (parse_json(_Length, line, f"{name}, line {n}") for n, line in lines)
        return {one.episode.casefold(): one.length for one in parsed}
    rows = read_sheet(data, name, required=("episode", "length")).rows
    return {row.text("episode").casefold(): n for row in rows if (n := row.integer("length"))}


def check_frames(
    entries: Sequence[Entry], lengths: Mapping[str, int] | None, log: Warnings
) -> None:
    """Segments stay as they were drawn: only their annotator knows which end is wrong."""
    for entry in entries:
        if any(a[0] == b[0] and a[3] - b[2] == 1 for a, b in pairwise(entry.segments)):
            log.add("Neighbouring segments share a frame, and are kept as drawn.", [entry.episode])
        if lengths is None:
            continue
        length = lengths.get(entry.episode.casefold())
        end = max((stop for *_, stop in entry.segments), default=0)
        if length is None:
            log.add("The file of lengths does not list the episode.", [entry.episode])
        elif end > length:
            log.add(
                "A range runs past the end of its episode.",
                [f"{entry.episode} (to {end} of {length} frames)"],
            )
