"""The first screen of each way in which a cycle can end. The records are made up."""

from datetime import timedelta

import pytest

from robot_flywheel.report.content import Advice
from robot_flywheel.state.alarms import Alarm
from robot_flywheel.state.project import Project
from robot_flywheel.state.record import STAGES, Decision, Deployment
from robot_flywheel.state.report_file import situation
from robot_flywheel.state.transitions import opened
from tests.report.pages import HOSTILE, drawn

FALL = Alarm(cycle=1, kind="fall", robots=(), release="v2", since=None, message="It fell.")


def rolled_back(record):
    at = record.cycles[0].closed_at + timedelta(days=3)
    undone = Decision(at=at, who="ana", action="rollback", cycle=1, release="v2", reason=HOSTILE)
    return record.but(decisions=[*record.decisions, undone], deployment=Deployment(production="v1"))


def test_a_rollback_leads_and_the_advice_is_of_the_release_that_came_back(demo_at):
    demo = demo_at("nothing")
    page = drawn(demo.folder, 1, rolled_back(demo.project.record()))
    assert page["present"].startswith("v1 has been in production")
    assert "v2 was released, and then rolled back ana rolled back v2 on" in page["decision"]
    assert HOSTILE in page["decision"] and "flywheel restore v2 --reason" in page["decision"]
    assert "v1 fails" in page["advice"] and "v2" not in page["advice"]
    assert "No failures are counted as avoided: v2 was rolled back" in page["effort"]
    assert "now in production" not in page.html and "v2 went into production" in page["stages"]


def test_advice_goes_stale_with_each_new_wait_and_each_alarm(quick_demo):
    waits = ("recordings", "labels", "adjudication", "trials", "nothing")
    *_, last = records = [Project(quick_demo.copies[one]).record() for one in waits]
    records.append(last.but(watch=last.watch.but(alarms=[FALL.but(number=99)])))
    assert len(set(map(situation, records))) == len(records)


def test_an_earlier_cycle_says_what_was_undone_and_gives_no_advice(demo_at):
    demo = demo_at("nothing")
    record = rolled_back(demo.project.record())
    back = record.decisions[-1].but(action="restore", who="bo", reason="It was the gripper.")
    record = record.but(decisions=[*record.decisions, back], deployment=Deployment(production="v2"))
    page = drawn(demo.folder, 1, opened(record, record.cycles[0].settings, back.at))
    assert "v2 replaced v1" in page["decision"] and "ana: rollback v2" in page["decision"]
    assert "bo: restore v2. It was the gripper." in page["decision"]
    assert "moved on" in page["advice"] and "fails" not in page["advice"]
    assert "advance --open" not in page["decision"]


@pytest.mark.parametrize(
    ("release", "step"),
    [("v2", "Look into the alarm It fell."), ("v1", "Ask Why. In flywheel.yaml, set a.b: 1")],
)
def test_an_alarm_about_the_running_release_comes_before_any_advice(
    demo_at, monkeypatch, release, step
):
    advice = [Advice("Ask", "Why.", "a.b: 1", 0.1)]
    monkeypatch.setattr("robot_flywheel.report.sections.advice.ranked", lambda *_: advice)
    demo = demo_at("nothing")
    record = demo.project.record()
    page = drawn(
        demo.folder, 1, record.but(watch=record.watch.but(alarms=[FALL.but(release=release)]))
    )
    assert f"Next {step}" in page["decision"] and "Or flywheel advance --open" in page["decision"]


@pytest.mark.parametrize(
    ("stage", "code", "conclusion", "headline", "step"),
    [
        ("collect", "no data", "no data", "No candidate was trained", "Deliver production"),
        ("quality", "no failures", "no failures", "No candidate was trained", "Keep recording"),
        ("finetune", "training failed", "rejected", "Training gave nothing to test", "Mend what"),
        ("stress", "worse", "rejected", "v2 was rejected", "Find why v2 failed the stress check"),
        ("trials", "vetoed", "rejected", "v2 was vetoed", "Find why"),
        ("approval", "overdue", "inconclusive", "v2 was not approved", "Keep recording"),
    ],
)
def test_each_ending_has_its_reason_and_one_next_step(
    demo_at, monkeypatch, stage, code, conclusion, headline, step
):
    monkeypatch.setattr("robot_flywheel.report.sections.advice.ranked", lambda *_: [])
    demo = demo_at("nothing")
    record = demo.project.record()
    (cycle,) = record.cycles
    ran = {name: cycle.stages[name] for name in STAGES[: STAGES.index(stage) + 1]}
    ran[stage] = ran[stage].but(code=code, summary="The cause.", action="", details={}, warnings={})
    ended = cycle.but(
        stages=ran,
        conclusion=conclusion,
        reason="The cause.",
        decided_by=stage,
        candidate="v2" if "simulation" in ran else None,
    )
    record = record.with_cycle(ended).but(deployment=Deployment(production="v1"), decisions=())
    page = drawn(demo.folder, 1, record)
    assert f"{headline}, so v1 was kept The cause. Next {step}" in page["decision"]
    assert "Nothing to change" in page["advice"]
