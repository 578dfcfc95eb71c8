"""Vetoes, levels and the owner's answers, on made-up sheets."""

from datetime import UTC, datetime, timedelta

import pytest

from robot_flywheel.errors import InputError
from robot_flywheel.evaluation.plans import read_key
from robot_flywheel.flows.review import review
from robot_flywheel.gate.evidence import GateEvidence
from robot_flywheel.operations import decisions
from robot_flywheel.outcomes.line_results import LineResult, dump_results
from robot_flywheel.services.advancing import advance_project, decide
from robot_flywheel.stage.context import Context
from robot_flywheel.state.lease import hold
from robot_flywheel.state.message import findings
from robot_flywheel.state.record import Decision
from robot_flywheel.state.steps import waiting_stage
from robot_flywheel.store.current import read_current
from tests.report.pages import drawn, left
from tests.support import (
    deciding_stage,
    edit_settings,
    fill_in,
    flywheel,
    refreeze,
    rows_of,
    tie_the_trials,
    vetoes,
)

pytestmark = pytest.mark.usefixtures("without_mlflow")


def answer(demo, plan, cells):
    """`cells(pair, is_candidate)` fills each row of the plan's sheet."""
    folder = demo.folder / "outbox/trials" / plan
    arms = read_key(demo.project.store, folder.name)
    fill_in(
        folder / "trials.csv",
        demo.folder / f"inbox/outcomes/{plan}.csv",
        lambda number, row: cells(number // 2, arms[row["policy"]] == "v2"),
    )
    return advance_project(demo.folder)


def wins(_, candidate):
    return {"outcome": candidate}


@pytest.fixture
def undecided(demo_at):
    demo = demo_at("trials")
    refreeze(demo.project, evaluation={"max_canary_pairs": 0, "ask_if_inconclusive": True})
    current = tie_the_trials(demo)
    assert (current.waiting_for, current.conclusion) == ("approval", None)
    return demo


def level(pairs):
    """Each release fails alone in a tenth of the first `pairs` scenes."""
    return lambda pair, ours: {"outcome": pair % 10 != ours} if pair < pairs else {}


def test_level_trials_hand_over_to_the_canary_and_later_scenes_can_only_veto(demo_at):
    demo = demo_at("trials")
    refreeze(demo.project, evaluation={"max_canary_pairs": 5000})
    current = answer(demo, "cycle-1", level(100))
    assert (current.stages[-2].code, current.canary) == ("handed over", "v2")
    assert "recordings in inbox/recordings and their results in" in drawn(demo.folder)["decision"]
    current = answer(demo, "cycle-1", lambda n, ours: level(100)(n, ours) or wins(n, ours))
    assert (current.canary, current.stages[-1].metrics["pairs"]) == ("v2", 100)
    crashes = answer(demo, "cycle-1", lambda _, ours: {"outcome": True, "collision": ours})
    assert crashes.conclusion == "rejected"


@pytest.mark.parametrize(("scenes", "stage"), [(180, "trials"), (200, "canary")])
def test_a_futile_test_starts_no_canary_and_nobody_is_told_to_run_more(demo_at, scenes, stage):
    demo = demo_at("trials")
    refreeze(demo.project, evaluation={"max_canary_pairs": 100, "ask_if_inconclusive": True})
    current = answer(demo, "cycle-1", level(scenes))
    record = demo.project.record()
    assert (current.waiting_for, current.canary) == ("approval", None)
    assert record.cycles[-1].stages[stage].code == "futile"
    page = (demo.folder / "reports/cycle-1.html").read_text()
    assert "under a 1% chance" in current.message and "under a 1% chance" in page
    assert "extend" not in current.message
    assert "Close the cycle, and keep v1" in page and "flywheel extend" not in page


def test_a_lead_with_too_few_scenes_left_is_offered_an_extension(demo_at):
    demo = demo_at("trials")
    refreeze(demo.project, evaluation={"max_canary_pairs": 0, "ask_if_inconclusive": True})
    current = answer(demo, "cycle-1", lambda n, ours: {"outcome": ours or n > 4} if n < 198 else {})
    assert demo.project.record().cycles[-1].stages["trials"].code == "futile"
    assert "flywheel extend" in current.message
    assert "flywheel extend v2 --pairs" in (demo.folder / "reports/cycle-1.html").read_text()
    review(str(demo.folder), "extend", 10)
    assert answer(demo, "cycle-1-more-1", wins).conclusion == "promoted"


def test_trials_do_not_hand_over_to_a_line_whose_results_match_nothing(demo_at):
    demo = demo_at("trials")
    refreeze(demo.project, evaluation={"max_canary_pairs": 5000})
    with hold(demo.folder) as lease:
        stray = demo.project.objects.put(dump_results([LineResult("unknown", None, None, True)]))
        lease.commit(lease.record.but(data=lease.record.data.but(line_results=stray)))
    assert answer(demo, "cycle-1", level(100)).waiting_for == "trials"


def test_an_extension_continues_the_same_test(undecided):
    current = review(str(undecided.folder), "extend", 30)
    assert (current.waiting_for, current.request[-14:]) == ("trials", "cycle-1-more-1")
    current = answer(undecided, "cycle-1-more-1", wins)
    assert (current.conclusion, current.production) == ("promoted", "v2")
    assert current.stages[-3].metrics["pairs"] > 200
    assert current.metrics["supervised_trials"] == 460
    assert [one.action for one in current.decisions] == ["extend", "promote"]


def test_an_undecided_extension_asks_again_and_the_owner_closes(undecided):
    review(str(undecided.folder), "extend", 2)
    assert answer(undecided, "cycle-1-more-1", wins).waiting_for == "approval"
    current = review(str(undecided.folder), "close", who="Owner")
    assert (current.conclusion, current.production) == ("inconclusive", "v1")
    closed = deciding_stage(undecided.project)
    assert (closed.code, closed.metrics["pairs"]) == ("closed", 202)


def test_an_override_needs_a_reason_and_is_recorded_as_unproven(undecided):
    project, asked = ("--project", undecided.folder), waiting_stage(undecided.project.record())
    assert asked.code == "needs review"
    assert "needs a reason" in flywheel("override", *project, status=2).stderr
    assert asked.action in flywheel("approve", *project, status=2).stderr
    review(str(undecided.folder), "override", reason="It is gentler.", who="Owner")
    shown = flywheel("releases", *project, "--json").json
    assert (shown["production"], shown["releases"][1]["unproven"]) == ("v2", True)
    decision = shown["decisions"][0]
    assert (decision["who"], decision["reason"]) == ("Owner", "It is gentler.")
    assert asked.summary in decision["evidence"] and asked.action not in decision["evidence"]


def past_the_deadline(demo, name):
    with hold(demo.folder) as lease:
        cycle = lease.record.cycles[-1]
        stage = cycle.stages[name]
        late = stage.but(wait=stage.wait.but(deadline=datetime.now(UTC) - timedelta(hours=1)))
        lease.commit(lease.record.with_cycle(cycle.but(stages=cycle.stages | {name: late})))
    return advance_project(demo.folder)


def test_with_no_answer_the_cycle_closes_at_the_deadline(undecided):
    assert past_the_deadline(undecided, "review").conclusion == "inconclusive"


def test_a_veto_cannot_be_overridden_and_the_release_is_not_deployable(demo_at):
    demo = demo_at("trials")

    def collides(pair, candidate):
        return wins(pair, candidate) | {"near_miss": "x" * (candidate and pair % 3 == 0)}

    current = answer(demo, "cycle-1", collides)
    assert (current.conclusion, current.production) == ("rejected", "v1")
    (guard,) = vetoes(demo.project).values()
    assert (guard["name"], guard["candidate"], guard["incumbent"]) == ("near_miss", 67, 0)
    assert current.decisions[-1].evidence == " ".join(findings(deciding_stage(demo.project)))
    assert demo.project.record().release("v2").grade.level == "not deployable"
    first_screen = left(demo.folder)["decision"]
    assert "vetoed for near-miss" in first_screen and "v2 in trials" not in first_screen
    with pytest.raises(InputError, match="No release is waiting"):
        decide(demo.folder, lambda lease: decisions.review(lease, "override", "", "Why not", ""))


@pytest.mark.slow
def test_after_a_veto_the_report_says_why_and_the_lost_scenes_are_corrected(demo_at):
    demo = demo_at("trials")
    line, scenes = demo.site(1)._line, [f"scene-cycle-1-{n:03d}" for n in range(1, 201)]
    products = line.products(scenes)

    def drops_boxes(pair, ours):
        return {"outcome": ours != (products[pair] == "box"), "product": products[pair]}

    assert answer(demo, "cycle-1", drops_boxes).conclusion == "rejected"
    assert "correct where v2 went wrong" in (demo.folder / "reports/cycle-1.html").read_text()
    demo.site(2).produce()
    advance_project(demo.folder, open_next=True)
    assert "product=box" in demo.project.record().cycles[-1].stages["triage"].details["rejection"]
    asked = [
        row["scene"] for row in rows_of(demo.folder / "outbox/batches/cycle-2/corrections.csv")
    ]
    redone = [scene for scene in asked if scene.startswith("redo-")]
    assert line.products(redone) == ["box"] * 5


def test_harm_at_the_end_of_the_line_ends_a_canary(demo_at):
    demo = demo_at("trials")
    tie_the_trials(demo)
    demo.site(1).run_canary()
    sheet = demo.folder / "inbox/outcomes/end-of-line-q1-canary1.csv"
    # The line fails everything, and sees damage in what would have passed: the better one's parts.
    fill_in(sheet, sheet, lambda _, row: {"outcome": 0, "damage": row["outcome"] == "success"})
    current = advance_project(demo.folder)
    assert (current.conclusion, current.production, current.canary) == ("rejected", "v1", None)
    assert list(vetoes(demo.project)) == ["damage"]


def test_canary_parts_that_never_reach_the_check_count_against_the_level(demo_at):
    demo = demo_at("trials")
    tie_the_trials(demo)
    demo.site(1).run_canary()
    sheet = demo.folder / "inbox/outcomes/end-of-line-q1-canary1.csv"
    clean = {"collision": "", "damage": ""}
    fill_in(sheet, sheet, lambda number, _: clean | {"outcome": "success" * (number % 2)})
    advance_project(demo.folder)
    gate_evidence = GateEvidence(
        Context(demo.project, demo.project.record(), "canary", datetime.now(UTC))
    )
    assert (
        f"in {200 + len(gate_evidence.canary.pairs):,} trials and canary"
        in gate_evidence.grade.reason
    )
    assert gate_evidence.grade.level != "autonomous"


def test_the_weights_of_a_rolled_back_release_wait_for_a_person(demo_at):
    demo = demo_at("trials")
    with hold(demo.folder) as lease:
        record = lease.record
        twin = record.release("v2").but(version="v0")
        facts = {"at": datetime.now(UTC), "who": "Owner", "cycle": 0, "reason": ""}
        rollback = Decision(action="rollback", release="v0", **facts)
        lease.commit(record.but(releases=(twin, *record.releases), decisions=[rollback]))
    current = answer(demo, "cycle-1", wins)
    assert (current.waiting_for, current.production) == ("approval", "v1")
    assert current.stages[-1].warnings["rolled_back"] in current.message


def test_a_level_reaches_the_robots_and_rises_with_production(demo_at):
    demo = demo_at("nothing")
    assert read_current(demo.project.store)[0].levels.keys() == {"v2"}
    edit_settings(demo.folder, triage={"label_budget": 4, "correction_budget": 0})
    demo.site(2).produce()
    sheet = demo.folder / "inbox/outcomes/end-of-line-q2.csv"
    fill_in(sheet, sheet, lambda *_: {"outcome": "success", "damage": "", "collision": ""})
    before = demo.project.record().release("v2").grade
    advance_project(demo.folder, open_next=True)
    after = demo.project.record().release("v2").grade
    assert before.level != after.level == "autonomous"
    assert read_current(demo.project.store)[0].levels == {"v2": "autonomous"}
    assert {"product=can", "robot=arm-1"} <= after.conditions.keys()


def test_a_collision_reported_while_approval_waits_vetoes(demo_at):
    demo = demo_at("trials")
    refreeze(demo.project, evaluation={"require_approval": True})
    assert answer(demo, "cycle-1", wins).waiting_for == "approval"
    with hold(demo.folder) as lease:
        decisions.approve(lease, "v2", "Owner")
    current = answer(demo, "cycle-1", lambda _, ours: {"outcome": ours, "collision": ours})
    assert (current.conclusion, current.production) == ("rejected", "v1")


def test_a_sheet_that_comes_after_close_promotes_nothing(undecided):
    with hold(undecided.folder) as lease:
        decisions.review(lease, "close", "", "", "Owner")
    current = answer(undecided, "cycle-1", wins)
    assert (current.conclusion, current.production) == ("inconclusive", "v1")


def test_a_gap_holds_a_promotion_hides_no_collision_and_shows_no_score(demo_at):
    demo = demo_at("trials")

    def gapped(collides):
        return lambda pair, ours: (
            {} if pair == 30 else {"outcome": ours, "collision": collides and ours and pair > 30}
        )

    current = answer(demo, "cycle-1", gapped(False))
    assert current.waiting_for == "trials"
    assert "trial 61" in current.stages[-1].warnings["passed_over"] in current.message
    assert "v2" not in current.message + current.stages[-1].model_dump_json()
    assert answer(demo, "cycle-1", gapped(True)).conclusion == "rejected"


def test_trials_that_miss_their_deadline_go_to_the_owner_and_not_to_a_canary(demo_at):
    demo = demo_at("trials")
    refreeze(demo.project, evaluation={"ask_if_inconclusive": True})
    answer(demo, "cycle-1", lambda pair, ours: {"outcome": ours} if pair < 20 else {})
    current = past_the_deadline(demo, "trials")
    assert (current.waiting_for, current.canary) == ("approval", None)
    review(str(demo.folder), "extend", 10)
    assert answer(demo, "cycle-1-more-1", wins).conclusion == "promoted"
