"""What the quick demo's report says."""

import re

import pytest
from scipy.stats import binomtest

from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.gate.stress import SUITES
from robot_flywheel.report.figures import percent
from robot_flywheel.report.gather import content_of
from robot_flywheel.report.page import render
from robot_flywheel.state.message import findings, in_the_past
from robot_flywheel.state.record import CHECKS, Decision
from robot_flywheel.state.report_file import with_present
from robot_flywheel.state.transitions import opened
from tests.report.pages import HOSTILE, Page, drawn, left
from tests.support import copy_project, edit_settings, flywheel

ORDER = [
    "decision",
    "advice",
    "failures",
    "production",
    "checks",
    "quality",
    "simulator",
    "effort",
    "stages",
]


@pytest.fixture(scope="module")
def content(quick_demo):
    project = quick_demo.demo.project
    return content_of(project, project.record(), 1)


@pytest.fixture(scope="module")
def page(content, quick_demo):
    return Page(with_present(render(content), quick_demo.demo.project.record()).decode())


def test_the_verdict_comes_first_and_the_sections_follow_in_order(page, quick_demo):
    assert [facts["id"] for tag, facts in page.tags if tag == "section"] == ORDER
    assert re.match("Cycle 1 · Promoted .* v2 replaced v1 v2 is better than v1", page["decision"])
    assert "Simulated site" in page["header"]
    assert re.findall(r"<h3>(\w+) <span class=.state", page.html) == [r.title() for r in CHECKS]
    assert page.html == left(quick_demo.demo.folder).html


def test_nothing_that_a_stage_said_is_lost(page, quick_demo):
    for stage, result in quick_demo.demo.project.record().cycles[0].stages.items():
        as_bars = result.details.get(SUITES)
        for said in findings(result) if result.round else ():
            assert (
                said == as_bars
                or in_the_past(said) in page["checks" if stage in CHECKS else "stages"]
            )


def test_production_is_the_lines_own_count_with_its_interval(page, quick_demo):
    sheet = (quick_demo.demo.folder / "inbox/outcomes/end-of-line-q1.csv").read_text()
    good = sheet.count("success")
    low, high = (100 * end for end in binomtest(good, 250).proportion_ci())
    assert f"{good / 250:.1%} {low:.1f} to {high:.1f}, n = 250" in page["production"]


def test_modes_are_ranked_and_a_clip_is_a_failure_of_that_mode(content, quick_demo):
    project, modes = quick_demo.demo.project, content.failures.modes
    labels = ProjectData(project, project.record()).consensus
    counts = [mode.cases for mode in modes]
    assert counts == sorted(counts, reverse=True) and len(counts) > 1
    for mode in modes[:5]:
        before = mode.before.episode
        assert (labels[before.id].failure_mode, before.origin.release) == (mode.name, "v1")
    after = modes[0].after
    assert after.simulated and "does not show a fix" in after.caption
    assert modes[0].replay.incumbent == modes[0].name and "Not the robot" in modes[0].replay.caption


def test_failures_avoided_are_the_gain_times_the_volume_over_the_hours(page, quick_demo):
    (cycle,) = quick_demo.demo.project.record().cycles
    tried = cycle.stages["trials"].metrics
    gain = tried["candidate_success_rate"] - tried["incumbent_success_rate"]
    shown = re.search(r"For each hour (\S+) (\S+) to (\S+)", page["effort"]).groups()
    value, low, high = (float(one.replace("\N{MINUS SIGN}", "-")) for one in shown)
    assert value == pytest.approx(gain * 250 / (cycle.metrics["human_minutes"] / 60), abs=0.5)
    assert low < value < high
    assert "250 episodes a quarter" in page["effort"]


def test_it_loads_nothing(page):
    assert not {tag for tag, _ in page.tags} & {"link", "iframe", "object", "embed"}
    links = [facts[key] for _, facts in page.tags for key in ("src", "href") if key in facts]
    assert links and all(link.startswith(("#", "data:")) for link in links)
    assert not re.search(r"url\(|@import|://", page.html)


def hostile(value):
    """With markup after each string that the value holds."""
    if isinstance(value, str):
        return value + HOSTILE
    if hasattr(value, "_asdict"):
        kept = ("tone", "note") if type(value).__name__ == "Versus" else ("tone",)
        return value._replace(
            **{k: hostile(v) for k, v in value._asdict().items() if k not in kept}
        )
    return [hostile(one) for one in value] if isinstance(value, list) else value


def test_users_text_stays_text(content, page):
    one, passed = content.quality.annotators[0]
    changed = hostile(content)
    quality = changed.quality._replace(annotators=[(one.but(name=f"`{HOSTILE}`"), passed)])
    shown = Page(render(changed._replace(quality=quality)).decode())
    assert not any("onerror" in facts for _, facts in shown.tags)
    assert all(HOSTILE in shown[section] for section in ["header", *ORDER])


def test_an_old_cycle_shows_only_what_was_known_then(demo_at, page):
    demo = demo_at("nothing")
    record = demo.project.record()
    (cycle,) = record.cycles
    later = cycle.closed_at.replace(year=cycle.closed_at.year + 1)
    undone = Decision(at=later, who="ana", action="rollback", cycle=1, release="v2", reason="No.")
    record = opened(record, cycle.settings, later).but(
        decisions=[*record.decisions, undone], data=record.data.but(labels=None, line_results=None)
    )
    edit_settings(demo.folder, taxonomy={"failure_modes": {"other": "Anything."}})
    first = drawn(demo.folder, 1, record)
    assert all(first[section] == page[section] for section in ORDER[3:] if section != "effort")
    assert first["failures"].split("1. ")[0] == page["failures"].split("1. ")[0]
    second = drawn(demo.folder, 2, record.but(decisions=record.decisions[:-1]))
    assert "No decision yet" in second["decision"] and "Cycle 1, v1" in second["production"]
    assert re.search(r"Cycle 1 \S+ hours \+.* pairs of trials", second["effort"])


def test_only_all_is_a_hundred_per_cent():
    assert list(map(percent, (0, 0.0001, 0.5, 0.9999, 1))) == [
        "0%",
        "0.1%",
        "50.0%",
        "99.9%",
        "100%",
    ]


def test_the_command(quick_demo, tmp_path):
    folder = copy_project(quick_demo.demo.folder, tmp_path / "project")
    (folder / "stand-in").rename(tmp_path / "elsewhere")
    target = tmp_path / "new/page.html"
    answer = flywheel("report", "--project", folder, "--cycle", 1, "--out", target, "--json").json
    assert (answer["cycle"], answer["report"], answer["simulated"]) == (1, str(target), False)
    assert "Simulated site" not in target.read_text()
    assert "from 1 to 1" in flywheel("report", "--cycle", 0, cwd=folder, status=2).stderr
    assert ".html" in flywheel("report", "--out", "flywheel.yaml", cwd=folder, status=2).stderr
