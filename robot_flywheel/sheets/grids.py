"""From a spreadsheet's bytes to rows of text, before any of them is known to be the header."""

import csv
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from typing import NamedTuple

from robot_flywheel.errors import InputError

MAX_MEGABYTES = 50
"""For a workbook, its size when unzipped."""


class Record(NamedTuple):
    line: int
    cells: list[str]
    """Without their padding."""


def grids(data: bytes, name: str) -> Iterator[Iterator[Record]]:
    """Each way to read the file: one for every worksheet, or for every separator."""
    check_size(len(data), name)
    if data.startswith(b"PK\x03\x04"):
        yield from map(iter, _worksheets(data, name))
        return
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{name} is not UTF-8 text. Save it as CSV UTF-8 or as xlsx.") from None
    lines = io.StringIO(text, newline="").readlines()
    declared = re.match(r"sep=([,;\t|:])\r?\n", text, re.IGNORECASE)
    # The commonest comes first: under a wrong separator, sound quoting can look broken.
    for separator in declared[1] if declared else sorted(",;\t|", key=text.count, reverse=True):
        yield _delimited(lines, separator, name)


def check_size(size: int, name: str) -> None:
    if size > MAX_MEGABYTES * 1_000_000:
        raise InputError(
            f"{name} holds {size / 1e6:.1f} MB, and the limit is {MAX_MEGABYTES} MB. "
            "Split it into several files."
        )


def _delimited(lines: list[str], separator: str, name: str) -> Iterator[Record]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    start = 0
    try:
        for cells in reader:
            if reader.line_num > start + 1:
                # A stray quote swallows the rows below it, so a row of several lines must be exact.
                spanned = lines[start : reader.line_num]
                next(csv.reader(spanned, delimiter=separator, skipinitialspace=True, strict=True))
            yield Record(start + 1, [cell.strip() for cell in cells])
            start = reader.line_num
    except csv.Error as error:
        raise InputError(
            f"{name}, line {start + 1}: {error}. Look for a quotation mark that is never closed."
        ) from None


def _worksheets(data: bytes, name: str) -> list[list[Record]]:
    from openpyxl import load_workbook

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            check_size(sum(part.file_size for part in archive.infolist()), name)
        worksheets = load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets
        for worksheet in worksheets:
            worksheet.reset_dimensions()  # some programs record a size that cuts rows off
        return [
            [
                Record(line, ["" if value is None else str(value).strip() for value in values])
                for line, values in enumerate(worksheet.values, start=1)
            ]
            for worksheet in worksheets
        ]
    except (zipfile.BadZipFile, zlib.error, KeyError, OSError, SyntaxError, ValueError):
        raise InputError(
            f"{name} is damaged, or is not an xlsx workbook. Save it again as xlsx or CSV UTF-8."
        ) from None
