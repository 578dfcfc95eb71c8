import io

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from robot_flywheel.episodes.outcome_words import OUTCOME_WORDS
from robot_flywheel.errors import InputError
from robot_flywheel.sheets.grids import MAX_MEGABYTES
from robot_flywheel.sheets.sheet import NoHeader, Row, read_sheet, write_sheet

CLEAN = [{"episode": "a", "failure_mode": "slip"}, {"episode": "b", "failure_mode": "hit"}]


def read(data):
    data = data.encode() if isinstance(data, str) else data
    return read_sheet(data, "sheet.csv", ["episode", "failure_mode"])


def cell(text):
    return Row("sheet.csv", 7, {"x": text})


@pytest.mark.parametrize(
    "text",
    [
        "episode,failure_mode\na,slip\nb,hit",
        "\ufeffepisode;failure_mode\r\na;slip\r\nb;hit\r\n",
        "episode\tfailure_mode\ra\tslip\rb\thit\r",
        " Episode | Failure-Mode \n a | slip \n b | hit \n",
        "sep=;\nepisode;failure_mode\na;slip\nb;hit\n",
        "Line 2, shift 1, May, by Ana, Bo\n\nEPISODE;Failure mode\n;\na;slip\n\nb;hit\n",
        ",episode,,failure_mode,,\n,a,,slip,,\n,Episode,,Failure mode\n,b,,hit\n",
        '"episode", "failure_mode"\n"a" , "slip"\n"b", "hit" \n',
    ],
)
def test_sheets_as_people_save_them_read_alike(text):
    sheet = read(text)
    assert sheet.columns == ("episode", "failure_mode")
    assert [row.cells for row in sheet.rows] == CLEAN


def test_a_workbook_is_read_from_the_worksheet_with_the_header():
    book = Workbook()
    book.active.append(["Instructions"])
    page = book.create_sheet()
    for row in (["Title"], [], ["Episode", "Failure mode", "n", "ok"], ["a", None, 12.0, True]):
        page.append(row)
    book.save(stream := io.BytesIO())
    (row,) = read(stream.getvalue()).rows
    assert (row.line, row.text("failure_mode"), row.integer("n")) == (4, "", 12)
    assert row.flag("ok") is True


def test_lines_are_the_files_own_after_a_cell_of_several_lines():
    rows = read('episode;failure_mode;n\na;"one,\n""two""";1\n\nb;hit;2\n').rows
    assert [(row.line, row.text("failure_mode")) for row in rows] == [
        (2, 'one,\n"two"'),
        (5, "hit"),
    ]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("episode,failure_mode,Episode\n", "line 1: two columns are called 'episode'"),
        ("episode,failure_mode,\na,slip,twice\n", "line 2: 'twice' lies beyond"),
        ('episode,failure_mode\na,"slip\nb,hit\n', "line 2.*quotation mark"),
        ('episode,failure_mode\na,"slip\nb,"hit\n', "line 2.*quotation mark"),
        ("episode,failure_mode\né,slip".encode("cp1252"), "CSV UTF-8"),
        ("episode,failure_mode".encode("utf-16"), "CSV UTF-8"),
        (b"PK\x03\x04 cut short", "damaged"),
    ],
)
def test_a_bad_sheet_is_refused_with_its_cause(data, message):
    with pytest.raises(InputError, match=message):
        read(data)


def test_a_sheet_past_the_limit_is_refused():
    with pytest.raises(InputError, match=f"limit is {MAX_MEGABYTES} MB"):
        read(bytes(MAX_MEGABYTES * 1_000_000 + 1))


def test_a_missing_header_names_the_columns_wanted_and_found():
    with pytest.raises(NoHeader, match=r"episode, failure_mode\. Found: episode, mode\."):
        read("A title\nEpisode;Mode\na;slip\n")


def test_cells_are_read_as_people_type_them():
    assert [cell(text).integer("x") for text in ("12", "12.0", "12,00", "")] == [12, 12, 12, None]
    assert [cell(text).flag("x") for text in ("X", "No", "1.0", "")] == [True, False, True, None]
    assert cell("PASS").choice("x", OUTCOME_WORDS) == "success"
    assert cell("Missed-grasp").choice("x", {"missed_grasp": 3}) == 3
    assert cell("a").text("absent") == ""


@pytest.mark.parametrize("text", ["12.5", "1.000", "1,000", "nan", "twelve"])
def test_a_doubtful_integer_is_refused(text):
    with pytest.raises(InputError, match=r"sheet\.csv, line 7, column x: .* not a whole number"):
        cell(text).integer("x")


def test_formulas_are_written_as_text_and_numbers_as_numbers():
    data = write_sheet(["a", "b", "c", "d"], [{"a": "=1+1", "b": -2, "c": None, "d": " @x"}])
    assert data == b"\xef\xbb\xbfa,b,c,d\r\n'=1+1,-2,,' @x\r\n"


@given(st.text("'=+-@ \t\r\n\",;|aé").map(str.strip))
def test_text_reads_back_unchanged(text):
    data = write_sheet(["episode", "failure_mode"], [{"episode": "a", "failure_mode": text}])
    assert read(data).rows[0].text("failure_mode") == text
