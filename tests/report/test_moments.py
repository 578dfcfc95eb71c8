"""When a page is left, and what it says of a cycle that promoted nothing. Sheets are made up."""

import pytest

from robot_flywheel.evaluation.plans import read_key
from robot_flywheel.flows.approve import approve
from robot_flywheel.flows.cancel import cancel
from robot_flywheel.orchestration import events
from robot_flywheel.services.advancing import advance_project
from tests.report.pages import HOSTILE, drawn, left
from tests.support import fill_in, refreeze, tie_the_trials

pytestmark = pytest.mark.usefixtures("without_mlflow")


def win(demo, winner, pairs=60):
    folder = demo.folder / "outbox/trials/cycle-1"
    arms = read_key(demo.project.store, folder.name)
    fill_in(
        folder / "trials.csv",
        demo.folder / "inbox/outcomes/made-up.csv",
        lambda number, row: {
            "outcome": arms[row["policy"]] == winner if number < 2 * pairs else ""
        },
    )
    return advance_project(demo.folder)


def test_the_request_for_approval_points_to_the_page_which_is_redrawn_on_closing(
    demo_at, monkeypatch
):
    demo, told = demo_at("trials"), []
    monkeypatch.setattr(events, "emit_event", lambda *_, payload: told.append(payload))
    refreeze(demo.project, evaluation={"require_approval": True})
    status = win(demo, "v2")
    assert status.report == told[-1]["report"] == str(demo.folder / "reports/cycle-1.html")
    assert status.report in status.message and status.report in told[-1]["message"]
    page = left(demo.folder)
    assert "Release it?" in page["decision"] and "flywheel approve v2" in page["decision"]
    assert "For each hour, if released" in page["effort"] and page.shows_advice

    approve(str(demo.folder), "v2", HOSTILE)
    decision = left(demo.folder)["decision"]
    assert decision.startswith("Cycle 1 · Promoted") and f"{HOSTILE}: approve v2" in decision
    assert status.report in told[-1]["message"] and left(demo.folder).shows_advice


def test_an_undecided_candidate_and_then_a_cancelled_cycle(demo_at):
    demo = demo_at("trials")
    refreeze(demo.project, evaluation={"max_canary_pairs": 0, "ask_if_inconclusive": True})
    assert tie_the_trials(demo).report
    page = left(demo.folder)
    assert "is inconclusive" in page["decision"] and "flywheel override" in page["decision"]
    assert "Trials undecided" in page["checks"] and page["advice"].count("flywheel extend") == 1
    assert "Next Run 400 more pairs of trials v2 won 3 and lost 0" in page["decision"]

    cancel(str(demo.folder), "Wrong gripper.", "ana")
    page = left(demo.folder)
    assert "Cycle 1 was cancelled" in page["decision"] and "Wrong gripper." in page["decision"]
    assert "nothing was released" in page["effort"]


def test_a_page_that_cannot_be_written_stops_nothing_and_comes_later(demo_at):
    demo = demo_at("trials")
    (obstacle := demo.folder / "reports").write_text("A file, where a folder should be.")
    status = win(demo, "v1")
    assert (status.conclusion, status.report) == ("rejected", None)

    obstacle.unlink()
    (demo.folder / ".flywheel/mirrored.json").unlink()  # as after a crash
    assert advance_project(demo.folder).report
    page = left(demo.folder)
    assert "v2 was rejected, so v1 was kept" in page["decision"]
    assert "Trials failed" in page["checks"] and "Canary not reached" in page["checks"]
    assert "For each hour" not in page["effort"]


def test_running_trials_stay_blind(demo_at):
    demo = demo_at("trials")
    assert win(demo, "v2", pairs=3).report is None
    page = drawn(demo.folder)
    assert "Trials running" in page["checks"] and "3 of up to 200" in page["checks"]
    assert "v2 in trials" not in page["decision"] and "vetoed" not in page["checks"]
    assert "%" not in page["checks"].partition("Trials running")[2]
    assert "On trial, v2 not measured" in page["production"]


def test_a_cycle_that_has_only_begun(quick_demo):
    page = drawn(quick_demo.copies["recordings"])
    assert "Cycle 1 is waiting for" in page["decision"] and "Next Deliver" in page["decision"]
    assert "inbox/recordings" in page["decision"] and "from the robots" in page["present"]
    assert "no production episodes" in page["production"] and "%" not in page["production"]
    assert "nothing to rank" in page["failures"] and "no candidate" in page["checks"]
    assert "has not measured the simulator" in page["simulator"]
