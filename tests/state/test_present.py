"""The one account of what runs now, with made-up checkpoints."""

import re
from datetime import UTC, datetime
from html import unescape

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from robot_flywheel.markdown import as_markdown
from robot_flywheel.operations.create import create_project
from robot_flywheel.operations.decisions import rollback
from robot_flywheel.operations.restore import restore
from robot_flywheel.state.lease import hold
from robot_flywheel.state.present import present_of, standing
from robot_flywheel.state.record import Deployment, Record, StageResult, Wait
from robot_flywheel.state.report_file import page_key, put_page, update_pages
from robot_flywheel.state.transitions import opened
from tests.operations.test_rollback import add
from tests.robot.bench import CHANNELS

NOW = datetime(2031, 5, 6, tzinfo=UTC)


@pytest.fixture
def lease(tmp_path):
    with hold(create_project(tmp_path / "p", job="Add.", channels=CHANNELS).folder) as held:
        add(held, 1)
        add(held, 2)
        yield held


def undone(record):
    return [(one.decision.action, one.by.action, one.by.who) for one in present_of(record).undone]


def test_each_decision_is_undone_by_the_first_that_reverses_it(lease):
    rollback(lease, "", "It drops\njars", "bo")
    now, at = present_of(lease.record), f"{lease.record.decisions[-1].at:%Y-%m-%d %H:%M} UTC"
    assert now.lines == [
        f"v1 has been in production since {at}, and is at the level shadow.",
        f"bo rolled back v2 on {at}: It drops jars.",
        "Nothing is waiting.",
    ]
    assert [standing(lease.record, one) for one in ("v1", "v2")] == ["in production", "rolled back"]
    restore(lease, "v2", "A worn pad.", "cy")
    assert [standing(lease.record, one) for one in ("v1", "v2")] == ["replaced", "in production"]
    rollback(lease, "", "長" * 9000, "di")
    assert undone(lease.record) == [
        ("register", "rollback", "bo"),
        ("rollback", "restore", "cy"),
        ("restore", "rollback", "di"),
    ]
    assert 500 < len(present_of(lease.record).lines[1]) < 700


@pytest.mark.parametrize(
    ("awaited", "code", "said"),
    [
        ("recordings", "needs episodes", "recordings from the robots"),
        ("recordings", "needs corrections", "corrections from the operators"),
        ("labels", None, "labels from the annotators"),
        ("approval", "needs review", "a decision from the owner"),
    ],
)
def test_it_says_what_is_waiting_and_on_whom(lease, awaited, code, said):
    wait = Wait(awaited=awaited, request=None, door=None, deadline=NOW)
    facts = {"round": 1, "summary": "", "inputs": "", "started_at": NOW, "ended_at": NOW}
    stage = StageResult(status="waiting", code=code, wait=wait, missing=17, **facts)
    record = opened(lease.record, "settings", NOW)
    record = record.with_cycle(record.cycles[0].but(stages={"pretrain": stage}))
    record = record.but(deployment=Deployment(production="v2", canary="v1", share=0.1))
    assert present_of(record).lines[-2:] == [
        "v1 is a canary, on 10% of episodes.",
        f"Cycle 1 is waiting for {said}, until 2031-05-06.",
    ]


def test_a_new_project_has_an_account():
    assert present_of(Record(id="new")).lines[0] == "No release is in production."


def test_an_old_report_opens_with_what_runs_now_and_is_otherwise_untouched(lease):
    rollback(lease, "", r"</aside><b>\1", "bo")
    project, record = lease.project, opened(lease.record, "settings", NOW)
    before, after = '<aside id="present">', "</aside><aside>Old.</aside>" + "clip" * 50_000
    put_page(project, record.cycles[0], f"{before}<p>v2 runs.</p>{after}".encode())
    update_pages(project, record)
    written = project.store.list("reports")
    update_pages(project, record)
    assert project.store.list("reports") == written
    page = project.store.get(page_key(record.cycles[0])).decode()
    assert page.startswith(before) and page.endswith(after) and "<b>" not in page
    lines = re.findall("<p[^>]*>(.*?)</p>", page)
    assert list(map(unescape, lines)) == present_of(record).lines


@given(st.lists(st.sampled_from([*"\\`*_[]()<>&#|~!-+=.: a1é", "&lt;", "**", "1. ", "<b>"])))
def test_text_stays_text_in_markdown(pieces):
    text = " ".join("".join(pieces).split())
    page = MarkdownIt().enable("strikethrough").render(as_markdown(text))
    inner = page.removeprefix("<p>").removesuffix("</p>\n")
    assert "<" not in inner and unescape(inner) == text
