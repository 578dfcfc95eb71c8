"""Which sheet stands, wherever the store has been."""

import pytest

from tests.inbox.line import Line, log, results


@pytest.fixture
def line(tmp_path):
    made = Line(tmp_path)
    made.put("recordings/shift.csv", log(range(20)))
    made.read()
    return made


def successes(line):
    line.read()
    return sum(line.data.measured.values())


@pytest.mark.parametrize("read_first", [False, True])
@pytest.mark.parametrize("names", [("monday", "corrected"), ("a", "b")])
def test_a_copy_of_the_store_keeps_a_correction(line, names, read_first):
    line.ingest(f"{names[0]}.csv", results(range(20)), "outcomes")
    line.ingest(f"{names[1]}.csv", results(range(8), failed=range(8)), "outcomes")
    if read_first:
        line.read()
    line.move()
    assert successes(line) == 12


def test_a_copy_of_the_store_changes_no_data(line):
    line.put("outcomes/z.csv", results(range(20)))
    line.read()
    line.put("outcomes/a.csv", results([3], failed=[3]))
    line.read()
    before = line.record
    line.move()
    line.read()
    assert (line.record.data, line.record.decisions) == (before.data, before.decisions)


def test_sheets_that_come_together_and_disagree_are_refused(line):
    line.put("outcomes/monday.csv", results(range(20)))
    line.put("outcomes/same.csv", results([1]))
    wrong = line.put("outcomes/corrected.csv", results([3], failed=[3]))
    assert successes(line) == 1
    assert [why.count("disagree about episode 3") for why in line.status.refused] == [1, 1]
    wrong.unlink()
    assert (successes(line), line.status.refused) == (20, [])


def test_a_sheet_that_grows_undoes_no_correction_and_one_that_is_edited_makes_one(line):
    line.put("outcomes/line.csv", results(range(10)))
    line.read()
    line.put("outcomes/mend.csv", results([3], failed=[3]))
    line.read()
    line.put("outcomes/line.csv", results(range(20)))
    assert successes(line) == 19
    line.put("outcomes/line.csv", results(range(20), failed=[4]))
    assert successes(line) == 18
    line.put("outcomes/line.csv", results(range(20)))
    assert successes(line) == 19


def test_a_sheet_that_is_written_over_each_day_loses_nothing(line):
    for day in (range(10), range(10, 20)):
        line.put("outcomes/today.csv", results(day))
        line.read()
    assert successes(line) == 20


def test_a_half_copied_row_leaves_no_trace(line):
    episode = line.production().index[0]
    whole = {
        "outcomes/line.csv": "outcome,episode\nsuccess,1\nfailure,12",
        "labels/ann.csv": f"episode,outcome,annotator\n{episode},success,ann",
    }
    for cut in (-1, None):
        for key, text in whole.items():
            line.put(key, text[:cut])
        line.read()
    names = line.data.catalogue.table["name"]
    assert {names[one]: good for one, good in line.data.measured.items()} == {
        "1": True,
        "12": False,
    }
    assert [label.annotator for label in line.data.history] == ["ann"]


@pytest.mark.parametrize("grown", [10, 20])
def test_a_sheet_that_is_moved_or_exported_again_undoes_no_correction(line, grown):
    first = line.put("outcomes/line.csv", results(range(10)))
    line.read()
    line.put("outcomes/mend.csv", results([3], failed=[3]))
    line.read()
    first.unlink()
    line.put("outcomes/done/line.csv", results(range(grown)))
    assert successes(line) == grown - 1


def test_a_disagreement_is_seen_however_the_episode_is_named(line):
    line.put("outcomes/line.csv", results(range(20), recording="shift"))
    line.put("outcomes/correction.csv", results([3], failed=[3]))
    assert (successes(line), len(line.status.refused)) == (0, 2)
