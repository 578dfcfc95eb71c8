import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from robot_flywheel.errors import InputError
from robot_flywheel.outcomes.line_results import (
    LineResult,
    dump_results,
    is_trial_sheet,
    load_results,
    read_line_results,
)
from robot_flywheel.outcomes.matching import join_results

TABLE = pd.DataFrame(
    [
        ("7", "arm-1", "inbox/recordings/arm-1/2027-01-04"),
        ("7", "arm-2", "inbox/recordings/arm-2/2027-01-04"),
        ("7", "arm-2", "inbox/recordings/arm-2/2027-01-05"),
        ("008", None, "inbox/recordings/old"),
    ],
    columns=["name", "robot", "recording"],
    index=["ep-a", "ep-b", "ep-c", "ep-d"],
).assign(
    unsplit=False,
    frames=100,
    takeover_frames=0,
    seconds=10.0,
    purpose="production",
    release=None,
    started_at=None,
)


def counted(joined):
    why = list(joined.left_out.values())
    return joined.success, why.count("no episode"), why.count("several episodes")


def test_results_are_read_and_survive_storage():
    sheet = b"Monday\n\nEpisode;Robot;Outcome\n7;arm-1;OK\n8;;recovered\n9;;\n10;;unknown\n"
    results = read_line_results(sheet, "line.csv")
    assert [result[:4] for result in results] == [
        ("7", "arm-1", None, True),
        ("8", None, None, False),
        ("10", *[None] * 3),
    ]
    assert load_results(dump_results(results)) == results
    assert load_results(dump_results([])) == load_results(None) == []


def test_a_later_format_is_refused():
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table({"new": [1]}, metadata={"format_version": "3"}), sink)
    with pytest.raises(InputError, match="format version 3"):
        load_results(bytes(sink.getvalue()))


@pytest.mark.parametrize(
    ("row", "message"),
    [(b",ok", "line 2, column episode"), (b"1,fine", "'fine' is not known"), (b"1,", "no outcome")],
)
def test_a_bad_row_is_named(row, message):
    with pytest.raises(InputError, match=message):
        read_line_results(b"episode,outcome\n" + row, "line.csv")


@pytest.mark.parametrize(
    "cells",
    [f"{number};" for number in ("1,200", "1.200", "1 200", "1.2E+03")]
    + [f"7;{day}" for day in ("1/4/2027", "04.01.27", "2027/01/04", "4 Jan 2027", "46391")],
)
def test_what_a_spreadsheet_reformatted_is_refused(cells):
    with pytest.raises(InputError, match=r"line 2, .* has reformatted"):
        read_line_results(f"episode;recording;outcome\n{cells};ok".encode(), "line.csv")


def test_the_two_kinds_of_sheet_are_told_apart():
    assert is_trial_sheet(b"policy,outcome\n", "a.csv")
    assert not is_trial_sheet(b"episode,outcome\n", "a.csv")
    with pytest.raises(InputError, match=r"episode, outcome.*Found: part.*policy, outcome"):
        is_trial_sheet(b"part,result\n", "a.csv")


@pytest.mark.parametrize(
    ("described", "joined"),
    [
        (("EP-B", None, None), ({"ep-b": True}, 0, 0)),
        (("7.0", "Arm-1", None), ({"ep-a": True}, 0, 0)),
        (("7", None, "2027-01-05"), ({"ep-c": True}, 0, 0)),
        (("7", None, "arm-2/2027-01-04/"), ({"ep-b": True}, 0, 0)),
        (("8", None, None), ({"ep-d": True}, 0, 0)),
        (("7", "arm-2", None), ({}, 0, 1)),
        (("7", None, "2027-01-04"), ({}, 0, 1)),
        (("7", "arm-3", None), ({}, 1, 0)),
        (("8", "arm-1", None), ({}, 1, 0)),
    ],
)
def test_a_result_joins_only_where_one_episode_fits(described, joined):
    assert counted(join_results([LineResult(*described, True)] * 2, TABLE)) == joined


@pytest.mark.parametrize(("later", "success"), [(False, {"ep-a": False}), (None, {})])
def test_a_later_result_supersedes(later, success):
    results = [LineResult("ep-a", None, None, True), LineResult("7", "arm-1", None, later)]
    assert join_results(results, TABLE).success == success


@pytest.mark.parametrize(
    ("row", "joined"),
    [
        (",arm-2,2027-01-04T09:00:25+01:00", ({"ep-c": True}, 0, 0)),
        (",ARM-2,2027-01-04 08:00:19Z", ({"ep-b": True}, 0, 0)),
        ("7,arm-2,2027-01-04T08:00:05Z", ({"ep-b": True}, 0, 0)),
        ("7,arm-1,4 January", ({"ep-a": True}, 0, 0)),
        (",,2027-01-04T08:00:05Z", ({}, 0, 1)),
        (",arm-1,2027-01-04T08:01:11Z", ({}, 1, 0)),
        (",arm-1,2027-01-04T07:59:59Z", ({}, 1, 0)),
    ],
)
def test_a_time_finds_the_attempt_that_the_robot_began_last(row, joined):
    starts = ["2027-01-04T08:00:00Z", "2027-01-04T08:00:00Z", "2027-01-04T08:00:20Z", None]
    table = TABLE.assign(started_at=pd.to_datetime(starts))
    results = read_line_results(f"episode,robot,time,outcome\n{row},ok".encode(), "line.csv")
    assert counted(join_results(load_results(dump_results(results)), table)) == joined


@pytest.mark.parametrize("time", ["2027-01-04 08:00:05", "2027-01-04T08:00Z", "1/4/2027 8:00"])
def test_a_time_that_could_be_another_attempts_is_refused(time):
    with pytest.raises(InputError, match=r"line 2, column time.*seconds and a zone"):
        read_line_results(f"robot,time,outcome\narm-1,{time},ok".encode(), "line.csv")


def test_the_line_may_report_incidents():
    results = read_line_results(b"episode,outcome,Damaged\nep-a,failure,x\nep-b,ok,", "line.csv")
    assert join_results(load_results(dump_results(results)), TABLE).incidents == {
        "ep-a": (None, None, True),
        "ep-b": (None, None, False),
    }


def test_no_incident_is_lost_to_a_later_sheet_or_a_blank_outcome():
    sheets = b"episode,outcome,collision\nep-a,failure,x", b"episode,outcome\nep-a,failure"
    results = [one for sheet in sheets for one in read_line_results(sheet, "line.csv")]
    assert join_results(results, TABLE).incidents["ep-a"].collision
    with pytest.raises(InputError, match="line 3, column outcome: it is blank or unknown beside"):
        read_line_results(sheets[0] + b"\nep-b,unknown,x", "line.csv")
