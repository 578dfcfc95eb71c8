"""Writing logs: one that was read, with other states, or one that is new."""

import csv
import io
from collections.abc import Sequence
from contextlib import suppress
from pathlib import PurePosixPath

import numpy as np

from robot_flywheel.calibration.read_logs import SHEETS, Source
from robot_flywheel.episodes.episode import Floats
from robot_flywheel.episodes.logs.cells import BLANK
from robot_flywheel.episodes.motion import STATE
from robot_flywheel.sheets.grids import grids
from robot_flywheel.sheets.sheet import column_key, read_sheet

TABLES = (*SHEETS, ".parquet")


def name_of(source: Source) -> str:
    """Its own. A dataset or a bag becomes a CSV file."""
    own = source.path.is_file() and source.path.suffix.lower() in TABLES
    return source.key if own else f"{source.key.removesuffix('.mcap')}.csv"


def rewritten(source: Source, states: Sequence[Floats]) -> bytes:
    """The log with these states for its runs."""
    header, rows = _of_sheet(source, states) if source.sheet else _of_runs(source, states)
    return table(name_of(source), header, rows)


def table(name: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> bytes:
    suffix, sink = PurePosixPath(name).suffix.lower(), io.BytesIO()
    if suffix in (".csv", ".tsv"):
        text = io.StringIO()
        separator = "," if suffix == ".csv" else "\t"
        csv.writer(text, delimiter=separator, lineterminator="\n").writerows([header, *rows])
        return text.getvalue().encode()
    import pandas as pd

    frame = pd.DataFrame(rows, columns=header)
    for column in header:
        with suppress(ValueError):
            frame[column] = pd.to_numeric(frame[column])
    (frame.to_excel if suffix == ".xlsx" else frame.to_parquet)(sink, index=False)
    return sink.getvalue()


def _of_sheet(source: Source, states: Sequence[Floats]) -> tuple[list[str], list[list[object]]]:
    """Its other cells are kept as they were typed, but for a comma in a number."""
    assert source.sheet
    (log, time), data, where = source.sheet, source.path.read_bytes(), str(source.path)
    sheet, numbers = (
        read_sheet(data, where, (time,)),
        {column_key(time): log.seconds, **log.numbers},
    )
    measured = (column_key(time), *log.layout.numeric)
    cells = [
        row.cells
        for row in sheet.rows
        if any(row.cells.get(one, "") not in BLANK for one in measured)
    ]
    header = next(
        [cell for cell in record.cells if cell]
        for grid in grids(data, where)
        for record in grid
        if tuple(column_key(cell) for cell in record.cells if cell) == sheet.columns
    )
    places = [sheet.columns.index(column) for column in log.layout.channels[STATE].values()]
    rows = {}
    for run, predicted in zip(source.runs, states, strict=True):
        assert run.rows is not None
        for index, state in zip(run.rows.tolist(), predicted.tolist(), strict=True):
            typed = ((column, cells[index].get(column, "")) for column in sheet.columns)
            row = [numbers[c][index] if "," in text and c in numbers else text for c, text in typed]
            for place, value in zip(places, state, strict=True):
                row[place] = f"{value:.7g}"
            rows[index] = row
    return header, [rows[index] for index in sorted(rows)]


def _of_runs(source: Source, states: Sequence[Floats]) -> tuple[list[str], list[list[object]]]:
    first = source.runs[0]
    header = ["episode", "timestamp", *(f"action.{name}" for name in first.action.names)]
    rows = [
        [run.label, *row]
        for run, predicted in zip(source.runs, states, strict=True)
        for row in np.column_stack([run.times, run.commands, predicted]).round(7).tolist()
    ]
    return [*header, *(f"{STATE}.{name}" for name in first.state.names)], rows
