"""Reading a log from CSV, xlsx or Parquet."""

import io
from datetime import UTC, datetime
from typing import BinaryIO

import numpy as np

from robot_flywheel.episodes.integrity import NotReady
from robot_flywheel.episodes.logs.cells import BLANK, Cells, from_clock
from robot_flywheel.episodes.logs.layout import Log, check_values, lay_out
from robot_flywheel.episodes.mapping import TableMapping
from robot_flywheel.errors import InputError, choices
from robot_flywheel.sheets.grids import check_size
from robot_flywheel.sheets.sheet import NoHeader, column_key, read_sheet


def read_text_table(stream: BinaryIO, mapping: TableMapping, where: str) -> Log:
    check_size(stream.seek(0, io.SEEK_END), where)
    stream.seek(0)
    time = column_key(mapping.time)
    try:
        sheet = read_sheet(stream.read(), where, (mapping.time,))
    except NoHeader as error:
        raise NoHeader(f"{error} Or name the column of times with --time.") from None
    layout = lay_out(mapping, [column for column in sheet.columns if column != time], where)
    measured = (time, *layout.numeric)
    rows = [
        row for row in sheet.rows if any(row.cells.get(one, "") not in BLANK for one in measured)
    ]
    if not rows:
        raise InputError(f"{where} has a header and no rows. Export the log again.")
    columns = {
        column: [row.cells.get(column, "") for row in rows]
        for column in (*measured, *layout.facts.values())
    }
    cells = Cells(where, [row.line for row in rows], columns)
    zero: datetime | None
    if cells.are_dates(time):
        numbers = cells.numbers(layout.numeric)
        seconds, zero = cells.dates(time)
    else:
        numbers = cells.numbers([time, *layout.numeric])
        seconds, zero = from_clock(numbers.pop(time), mapping.time_unit)
    texts = {column: np.array(columns[column]) for column in layout.facts.values()}
    return Log(layout, seconds, zero, numbers, texts, [])


def read_parquet_table(stream: BinaryIO, mapping: TableMapping, where: str) -> Log:
    """A column of lists counts as a column for each element: `action.0`, `action.1`."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    from robot_flywheel.episodes.parquet import from_column

    try:
        file = pq.ParquetFile(stream, pre_buffer=False)
    except pa.ArrowException:
        raise NotReady(f"{where} has no Parquet footer. Let it finish, or copy it again.") from None
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    count = sum(g.column(i).num_values for g in groups for i in range(g.num_columns))
    if not (rows := file.metadata.num_rows):
        raise InputError(f"{where} has no rows. Export the log again.")
    check_values(rows, count // rows, where)

    name, time, found = "", column_key(mapping.time), {}
    try:
        table = file.read(use_threads=False)
        for name, column in zip(table.column_names, table.columns, strict=True):
            if column_key(name) in found:
                raise ValueError("two columns have that name")
            if hasattr(column.type, "value_field") and name not in mapping.ignore:
                for i, values in enumerate(from_column(column).T):
                    found[f"{column_key(name)}.{i}"] = pa.chunked_array([values])
            else:
                found[column_key(name)] = column
        if time not in found:
            raise InputError(f"{where} has no column {time!r} (--time). {choices(time, found)}")
        name, clock = time, found.pop(time)
        zero: datetime | None
        if pa.types.is_timestamp(clock.type):
            ticks = from_column(clock.cast(pa.int64()))[:, 0]
            seconds, zero = from_clock(ticks, clock.type.unit)
            zero = zero and zero.replace(tzinfo=UTC if clock.type.tz else None)
        elif isinstance(clock[0].as_py(), str):
            cells = Cells(where, range(1, rows + 1), {time: [t or "" for t in clock.to_pylist()]})
            dated = cells.are_dates(time)
            seconds, zero = (
                cells.dates(time)
                if dated
                else from_clock(cells.numbers([time])[time], mapping.time_unit)
            )
        else:
            seconds, zero = from_clock(from_column(clock)[:, 0].astype(float), mapping.time_unit)

        layout, numbers, texts = lay_out(mapping, list(found), where), {}, {}
        for name in layout.numeric:
            numbers[name] = from_column(found[name])[:, 0].astype(np.float32)
        for name in layout.facts.values():
            texts[name] = np.array([t or "" for t in found[name].cast(pa.string()).to_pylist()])
    except (pa.ArrowException, OSError, TypeError, ValueError) as error:
        place = f", column {name}" if name else ""
        raise InputError(f"{where}{place}: {error}. Mend it, or leave the column out.") from None
    return Log(layout, seconds, zero, numbers, texts, [])
