"""The catalogue follows the inbox: copies, repeats, half-copied logs, corrections and removals."""

import re
from dataclasses import replace

import numpy as np
import pytest

from robot_flywheel.episodes.episode import Origin
from robot_flywheel.episodes.identity import Numbering, SeenEpisodes
from robot_flywheel.errors import InputError
from robot_flywheel.operations.export import selected
from robot_flywheel.operations.withdraw import bring_back, withdraw
from robot_flywheel.state.lease import hold
from tests.episodes.made_up import episode
from tests.inbox.line import FRAMES, Line, log, results


@pytest.fixture
def line(tmp_path):
    return Line(tmp_path)


def count(line):
    line.read()
    return len(line.production())


def test_attempts_with_the_same_readings_stay_distinct_and_copies_add_nothing(line):
    shift = log(range(100), stuck=[0, *range(71, 100)])
    line.ingest("shift.csv", shift)
    line.put("outcomes/line.csv", results(range(100), failed=[0, *range(71, 100)]))
    figures = line.collect()
    assert (figures["production_success_rate"], figures["production_success_n"]) == (0.7, 100)
    line.put("recordings/again.csv", shift)
    line.put("recordings/part.csv", log(range(60, 80), stuck=range(71, 100)))
    assert count(line) == 100
    rows = line.production()
    assert [one.id for one in line.data.catalogue.episodes(rows.index)] == rows.index.tolist()
    assert rows["split"].iloc[71:].nunique() == 1


def test_another_days_aborts_are_no_copies_though_their_numbers_are_the_same(line):
    for seed, day in enumerate(["monday", "tuesday"]):
        line.put(f"recordings/{day}.csv", log(range(10), seed, stuck=[0, 5, 9]))
        assert count(line) == 10 * (seed + 1)
    line.put("recordings/monday.csv", log(range(12), stuck=[0, 5, 9, 10, 11]))
    assert count(line) == 22


def test_the_time_tells_repeats_apart_one_recording_at_a_time():
    def ids(root, *hours):
        origins = [Origin(started_at=f"2026-03-01T0{hour}:00:00Z") for hour in hours]
        numbering = Numbering()
        made = [
            numbering.named(replace(episode(0), index=n, origin=o)) for n, o in enumerate(origins)
        ]
        return [one.id.removeprefix(episode(0).id) for one in register.named(root, made, False)]

    register = SeenEpisodes([])
    assert [ids("a", 1), ids("b", 2), ids("c", 2, 1, 1, 3)] == [[""], ["-2"], ["-2", "", "-3"]]


@pytest.mark.parametrize("by_ingest", [False, True])
@pytest.mark.parametrize("cut", [3 * FRAMES + 4, 4])
@pytest.mark.parametrize("characters", [0, 3])
def test_a_half_copied_log_leaves_no_trace(line, tmp_path, by_ingest, cut, characters):
    whole, clean = log(range(8)), Line(tmp_path / "clean")
    clean.put("recordings/shift.csv", whole)
    clean.read()
    half = "".join(whole.splitlines(True)[:cut])
    for text in (half[: len(half) - characters], whole):
        line.ingest("shift.csv", text) if by_ingest else line.put("recordings/shift.csv", text)
        line.read()
    assert set(line.production().index) == set(clean.production().index)
    assert (line.status.episodes, line.status.frames) == (18, 18 * FRAMES)
    assert len(line.data.catalogue.view("training", "validation", "holdout").table) == 18


def test_a_mended_attempt_replaces_itself_and_the_next_days_log_replaces_nothing(line):
    line.put("recordings/today.csv", log(range(10)))
    line.read()
    split = line.production()["split"].iloc[-1]
    line.put("recordings/today.csv", log(range(9)) + log([9], seed=1).partition("\n")[2])
    assert (count(line), line.production()["split"].iloc[-1]) == (10, split)
    line.put("recordings/today.csv", log(range(10), seed=2))
    assert count(line) == 20
    line.put("recordings/today.csv", log(range(12), seed=2))
    assert count(line) == 22


@pytest.mark.parametrize("by_ingest", [False, True])
def test_a_wrong_purpose_is_corrected_in_place_and_logged(line, by_ingest):
    text = log(range(20), taken_over=[3])
    key = line.ingest("shift.csv", text, purpose="demonstration", robot="arm-1").key
    line.read()
    before = line.data.catalogue.table
    if by_ingest:
        line.ingest("shift.csv", text, purpose="production")
    else:
        line.save(f"p/{key}/shift.origin.yaml", "purpose: production\nrobot: arm-1")
    assert count(line) == 20
    after = line.data.catalogue.table
    assert after[["split", "cycle", "robot"]].equals(before[["split", "cycle", "robot"]])
    loaded = line.data.catalogue.episodes(line.production().index)
    assert np.flatnonzero([one.takeover.any() for one in loaded]).tolist() == [3]
    (logged,) = line.record.decisions
    assert "purpose of 20 episodes, from demonstration to production" in logged.reason


def test_a_recording_that_is_removed_trains_no_more_until_it_is_back(line):
    file = line.put("recordings/shift.csv", log(range(20)))
    line.read()
    before = line.data.catalogue.table
    file.unlink()
    assert "20 episodes are no longer in inbox/recordings/shift.csv" in line.read()
    assert line.status.episodes == 10
    assert set(line.data.catalogue.view("training").table["purpose"]) == {"demonstration"}
    line.put("recordings/shift.csv", log(range(20)))
    line.read()
    columns = before.columns.drop(["pack", "pack_start"])
    assert line.data.catalogue.table[columns].equals(before[columns])


@pytest.mark.parametrize("copied_first", [False, True])
def test_a_recording_that_is_moved_loses_nothing(line, copied_first):
    text = log(range(20), stuck=[0, 7])
    file = line.put("recordings/shift.csv", text)
    line.read()
    ids = line.production().index
    line.put("recordings/archive/shift.csv", text)
    if copied_first:
        line.read()
    file.unlink()
    line.read()
    assert line.production().index.equals(ids)
    assert set(line.production()["recording"]) == {"inbox/recordings/archive/shift.csv"}
    assert line.record.decisions == ()


def test_a_withdrawn_recording_stays_out_though_it_is_delivered_again(line):
    line.ingest("shift.csv", log(range(20)))
    line.read()
    with hold(line.project.folder) as lease:
        with pytest.raises(InputError, match="no such recording"):
            withdraw(lease, "shfit", False, "", "ana")
        assert withdraw(lease, "shift", False, "wrong cell", "ana").releases == []
    line.put("recordings/again.csv", log(range(22)))
    line.move()
    assert count(line) == 2
    assert len(selected(line.data, [])) == 12
    with hold(line.project.folder) as lease:
        bring_back(lease, "shift", "", "ana")
    assert count(line) == 22


def test_a_withdrawn_recording_stays_out_when_it_is_tidied_away(line):
    file = line.put("recordings/arm/shift.csv", log(range(20)))
    line.read()
    with hold(line.project.folder) as lease:
        withdraw(lease, "arm", False, "", "ana")
    line.put("recordings/bad/shift.csv", file.read_text())
    file.unlink()
    assert count(line) == 0


def test_renaming_a_daily_log_keeps_its_earlier_days(line):
    for seed in range(3):
        file = line.put("recordings/today.csv", log(range(10), seed))
        line.read()
    file.rename(file.with_name("wednesday.csv"))
    assert count(line) == 30


@pytest.mark.parametrize(
    ("numbers", "expected"), [([*range(4), *range(7, 25)], 22), (range(3, 25), 25)]
)
def test_episodes_that_are_deleted_go_and_those_that_roll_off_a_log_stay(line, numbers, expected):
    line.put("recordings/shift.csv", log(range(20)))
    line.read()
    line.put("recordings/shift.csv", log(numbers))
    assert count(line) == expected


def test_a_log_that_is_saved_again_with_fewer_digits_is_the_same_attempts(line):
    text = log(range(20))
    line.put("recordings/shift.csv", text)
    line.put("outcomes/line.csv", results(range(20)))
    line.read()
    line.put("recordings/shift.csv", re.sub(r"(\.\d{3})\d", r"\1", text))
    assert (count(line), len(line.data.measured)) == (20, 20)


def test_an_origin_that_changes_with_new_logs_describes_those_alone(line):
    for seed, operator in enumerate(["ana", "ben"]):
        line.put(f"recordings/arm/day-{seed}.csv", log(range(5), seed))
        line.put("recordings/arm/origin.yaml", f"operator: {operator}")
        line.read()
    assert line.production()["operator"].tolist() == ["ana"] * 5 + ["ben"] * 5


def test_episodes_that_were_called_trials_by_mistake_can_train(line):
    for purpose in ("trial", "production"):
        line.ingest("shift.csv", log(range(20)), purpose=purpose)
        line.read()
    assert line.production()["split"].eq("training").sum() == 16
