"""The production rate, and the level that rests on it."""

import pytest

from robot_flywheel.gate.remeasure import measured_again
from robot_flywheel.state.transitions import Result
from tests.inbox.line import FRAMES, Line, log, results


@pytest.fixture
def line(tmp_path):
    made = Line(tmp_path)
    made.register()
    return made


def rate(figures):
    return figures["production_success_rate"], figures["production_success_n"]


def level(line):
    return line.record.release("v1").grade.level


@pytest.mark.parametrize("checked", [range(80, 200), range(200)])
def test_a_takeover_fails_whether_or_not_its_part_reaches_the_check(line, checked):
    line.put("recordings/shift.csv", log(range(200), taken_over=range(80)))
    line.put("outcomes/line.csv", results(checked))
    figures = line.collect()
    assert rate(figures) == (pytest.approx(0.6), 200)
    assert (figures["production_takeovers"], figures["production_no_result"]) == (80, 0)
    assert level(line) == "shadow"


@pytest.mark.parametrize(
    ("checked", "expected"), [(200, "autonomous"), (170, "supervised"), (120, "shadow")]
)
def test_no_level_rests_on_a_rate_that_missing_results_could_overturn(line, checked, expected):
    line.put("recordings/shift.csv", log(range(200)))
    line.put("outcomes/line.csv", results(range(checked)))
    figures = line.collect()
    assert figures["production_no_result"] == 200 - checked
    assert figures["production_success_low"] < checked / 200
    assert level(line) == expected


def test_takeovers_are_not_overweighted_where_the_line_checks_a_sample(line):
    line.put("recordings/shift.csv", log(range(200), taken_over=range(10)))
    line.put("outcomes/line.csv", results(range(100, 120)))
    assert rate(line.collect()) == (pytest.approx(0.95), 30)


def test_takeovers_alone_give_no_rate_and_can_still_lower_a_level(line):
    line.put("recordings/good.csv", log(range(200)))
    line.put("outcomes/line.csv", results(range(200), recording="good"))
    line.collect()
    line.stage("promote", lambda _: Result("done", ""))
    assert level(line) == "autonomous"
    line.put("recordings/bad.csv", log(range(100), seed=1, taken_over=range(50)))
    assert "production_success_rate" not in line.collect()
    assert level(line) == "shadow"


def test_results_and_episodes_that_come_after_collect_are_counted(line):
    line.put("recordings/a.csv", log(range(50)))
    assert "production_success_rate" not in line.collect()
    line.stage("triage", lambda _: Result("skipped", ""))
    line.put("recordings/b.csv", log(range(50, 120)))
    line.put("outcomes/line.csv", results(range(100), failed=range(30)))
    line.read()
    figures = measured_again(line.project, line.record).cycles[-1].metrics
    assert (*rate(figures), figures["production_no_result"]) == (0.7, 100, 20)


def test_an_episode_that_names_no_release_is_not_the_next_releases(line):
    line.put("recordings/old.csv", log(range(30)))
    line.read()
    line.save("checkpoint/more", "2")
    line.register()
    line.put("recordings/new.csv", log(range(30, 50)))
    line.put("recordings/named.csv", log([50]))
    line.put("recordings/named.origin.yaml", "release: v2")
    line.put("outcomes/line.csv", results(range(51), failed=range(30)))
    assert rate(line.collect()) == (1, 21)


@pytest.mark.parametrize("name", ["monday", "Monday.csv", "arm-1/monday.csv"])
def test_a_sheet_may_name_a_recording_as_it_was_before_ingest(line, name):
    line.ingest("monday.csv", log(range(60)), robot="arm-1")
    line.ingest("tuesday.csv", log(range(60), seed=1), robot="arm-1")
    line.ingest("line.csv", results(range(60), failed=range(15), recording=name), "outcomes")
    assert rate(line.collect()) == (0.75, 60)
    assert line.status.unmatched == ()


def test_a_row_is_reported_until_it_matches_and_never_goes_to_a_demonstration(line):
    line.put("outcomes/line.csv", results(range(20), failed=range(5)))
    line.read()
    (report,) = line.status.unmatched
    assert report.startswith("20 results in") and "line.csv (0, 1, 2, ...)" in report
    assert line.data.measured == {}
    line.put("recordings/monday.csv", log(range(20)))
    line.read()
    assert (line.status.unmatched, sum(line.data.measured.values())) == ((), 15)
    line.put("recordings/tuesday.csv", log(range(4), seed=1))
    line.read()
    assert (line.status.unmatched, sum(line.data.measured.values())) == ((), 15)
    line.put("outcomes/late.csv", results(range(4)))
    assert "4 results in" in line.read()
    line.put("outcomes/late.csv", results(range(4), recording="tuesday"))
    line.read()
    assert (line.status.unmatched, len(line.data.measured)) == ((), 24)


def test_a_correction_that_fails_at_the_check_is_not_imitated(line):
    line.ingest("mended.csv", log(range(2), seed=1, taken_over=range(2)), purpose="correction")
    line.put("outcomes/line.csv", results(range(2), failed=[1], recording="mended"))
    line.read()
    names = line.data.catalogue.table["name"]
    assert [names[one] for one, label in line.data.consensus.items() if label.exclude] == ["1"]


def test_an_attempt_that_a_person_drove_from_its_first_frame_is_a_takeover(line):
    rows = log(range(100)).splitlines()
    by_hand = [row[:-1] + "1" for row in rows[1 : 1 + 40 * FRAMES]]
    line.put("recordings/shift.csv", "\n".join([rows[0], *by_hand, *rows[1 + 40 * FRAMES :]]))
    line.put("outcomes/line.csv", results(range(40, 100)))
    assert rate(line.collect()) == (pytest.approx(0.6), 100)


def test_takeovers_after_collect_count_before_any_result_follows_them(line):
    line.put("recordings/a.csv", log(range(150)))
    line.put("outcomes/line.csv", results(range(150)))
    line.collect()
    line.stage("triage", lambda _: Result("skipped", ""))
    line.put("recordings/b.csv", log(range(150, 250), taken_over=range(150, 200)))
    line.read()
    record = measured_again(line.project, line.record)
    assert record.cycles[-1].metrics["production_success_rate"] == pytest.approx(0.8)
    assert (level(line), record.release("v1").grade.level) == ("autonomous", "supervised")


def test_the_results_of_a_withdrawn_recording_go_to_no_other(line):
    monday = line.put("recordings/monday.csv", log(range(20)))
    line.put("outcomes/line.csv", results(range(20)))
    line.read()
    monday.unlink()
    line.put("recordings/tuesday.csv", log(range(20), seed=1))
    line.read()
    assert line.data.measured == {}


def test_a_row_that_may_be_a_correction_or_the_next_days_leaves_its_episode_unknown(line):
    line.put("recordings/monday.csv", log(range(20)))
    line.put("outcomes/monday.csv", results(range(20), failed=range(5)))
    line.read()
    line.put("outcomes/tuesday.csv", "outcome,episode\nsuccess,0\nsuccess,1\n")
    assert "change the results of 2 episodes" in line.read()
    line.put("recordings/tuesday.csv", log(range(20), seed=1))
    line.read()
    assert (len(line.data.measured), sum(line.data.measured.values())) == (18, 15)
    assert len(line.status.unmatched) == 1
