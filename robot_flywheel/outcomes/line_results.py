"""The line's own end-of-line results, as they are delivered and as they are stored."""

import re
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from datetime import datetime
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from robot_flywheel.episodes.parquet import decode
from robot_flywheel.errors import InputError
from robot_flywheel.outcomes.incidents import INCIDENTS, is_answered, read_incidents
from robot_flywheel.outcomes.timing import read_time
from robot_flywheel.outcomes.words import succeeded
from robot_flywheel.schema import check_version
from robot_flywheel.sheets.sheet import NoHeader, Row, Sheet, read_sheet

FORMAT_VERSION = 2

_SCHEMA = pa.schema(
    {
        "episode": pa.string(),
        "robot": pa.string(),
        "recording": pa.string(),
        "success": pa.bool_(),
        "time": pa.timestamp("us", "UTC"),
        **dict.fromkeys(INCIDENTS, pa.bool_()),
        "sheet": pa.string(),
        "matched": pa.string(),
    },
    metadata={"format_version": str(FORMAT_VERSION)},
)
# What a spreadsheet makes of 1200 and of 2027-01-04. Neither can be undone without a guess.
_RESPELT_NUMBER = re.compile(r"\d{1,3}([.,'\s]\d{3})+|\d([.,]\d+)?e[+-]\d+", re.IGNORECASE)
_RESPELT_DATE = re.compile(
    r"\d\d?[-/. ](\d\d?|[a-z]{3,9})[-/. ]\d{2,4}|\d{4}[/.]\d\d?[/.]\d\d?"
    r"|[a-z]{3,9} \d\d?, \d{4}|[45]\d{4}",
    re.IGNORECASE,
)

_TIMES = ("time", "timestamp")


class LineResult(NamedTuple):
    episode: str
    """The episode's id, or the line's name for it. Empty if only the time is given."""
    robot: str | None
    recording: str | None
    success: bool | None
    """None where the sheet says that the outcome is unknown."""
    time: datetime | None = None
    """A moment during the attempt, or soon after it."""
    collision: bool | None = None
    near_miss: bool | None = None
    damage: bool | None = None
    sheet: str | None = None
    """The key of the sheet that holds it. Version 1 did not say."""
    matched: str | None = None
    """The episode that it last fitted alone. It keeps that one when a namesake arrives."""

    @property
    def as_written(self) -> "LineResult":
        return self._replace(sheet=None, matched=None)


def is_label_sheet(sheet: Sheet) -> bool:
    columns = set(sheet.columns)
    return "annotator" in columns or {"failure_mode", "reason"} <= columns


def is_trial_sheet(data: bytes, name: str) -> bool:
    """Tell apart the two kinds of sheet that share an inbox."""
    for key in ("policy", *_TIMES, "episode"):
        try:
            sheet = read_sheet(data, name, (key, "outcome"))
        except NoHeader as error:
            refusal = error
        else:
            if key != "policy" and is_label_sheet(sheet):
                raise InputError(
                    f"{name} is a label sheet. Triage picks episodes that look bad, so its labels "
                    "cannot stand for the line's results. Move it to inbox/labels."
                )
            return key == "policy"
    raise InputError(
        f"{refusal} The columns robot and time may stand for episode. "
        "If it is a trial sheet, it needs the columns policy, outcome."
    )


def read_line_results(data: bytes, name: str) -> list[LineResult]:
    """The rows that have an outcome, in order."""
    rows = _line_sheet(data, name).rows
    results = [_result(row) for row in rows if is_answered(row)]
    if rows and not results:
        raise InputError(f"{name} has no outcome filled in. Write success or failure in its rows.")
    return results


def dump_results(results: Sequence[LineResult]) -> bytes:
    columns = {field: [getattr(result, field) for result in results] for field in _SCHEMA.names}
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table(columns, schema=_SCHEMA), sink)
    return bytes(sink.getvalue())


def load_results(data: bytes | None) -> list[LineResult]:
    """What `dump_results` wrote, or nothing if nothing is stored yet."""
    if data is None:
        return []
    table = decode(data)
    version = int(table.schema.metadata[b"format_version"])
    check_version(version, FORMAT_VERSION, "The stored table of line results")
    stored = (field for field in LineResult._fields if field in table.column_names)
    return list(map(LineResult, *(table[field].to_pylist() for field in stored)))


def _line_sheet(data: bytes, name: str) -> Sheet:
    for time in _TIMES:
        with suppress(NoHeader):
            return read_sheet(data, name, (time, "outcome"))
    return read_sheet(data, name, ("episode", "outcome"))


def _result(row: Row) -> LineResult:
    episode, recording = row.text("episode"), row.text("recording")
    time = None
    if column := next(filter(row.text, _TIMES), None):
        # Beside an episode's name a time only settles ties, so an unclear one is passed over.
        with suppress(InputError) if episode else nullcontext():
            time = read_time(row, column)
    elif not episode:
        raise row.error("episode", "it is blank. Give the episode or its time, or remove the row.")
    if _RESPELT_NUMBER.fullmatch(episode):
        raise row.error(
            "episode",
            f"{episode!r} looks like a number that a spreadsheet has reformatted. "
            "Write it in digits only, or give the episode's id.",
        )
    if _RESPELT_DATE.fullmatch(recording):
        raise row.error(
            "recording",
            f"{recording!r} looks like a date that a spreadsheet has reformatted. "
            "Give the recording with the folder above it, as in arm-1/2027-01-04.",
        )
    robot = row.text("robot") or None
    return LineResult(episode, robot, recording or None, succeeded(row), time, *read_incidents(row))
