"""A cycle's report in Chromium."""

import pytest
from playwright.sync_api import expect

from robot_flywheel.report.gather import content_of
from robot_flywheel.report.page import render
from robot_flywheel.state.report_file import with_present
from robot_flywheel.state.transitions import opened
from tests.report.filmed import filmed_project
from tests.report.pages import drawn

pytestmark = pytest.mark.browser
LONG = "unbroken_" * 12
OUTSIDE = """[...document.querySelectorAll('body *')]
    .map(one => [one, one.getBoundingClientRect()])
    .filter(([_, box]) => box.width && (box.left < 0 || box.right > innerWidth))
    .map(([one]) => one.outerHTML.slice(0, 80))"""


def assert_fits(page, width):
    page.set_viewport_size({"width": width, "height": 900})
    assert page.evaluate(OUTSIDE) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_nothing_overflows_even_with_long_names_and_nothing_is_fetched(quick_demo, page, tmp_path):
    project, file, fetched = quick_demo.demo.project, tmp_path / "report.html", []
    content = content_of(project, project.record(), 1)
    modes = [mode._replace(name=LONG) for mode in content.failures.modes]
    long = content._replace(job=LONG, failures=content.failures._replace(modes=modes))
    page.on("request", lambda request: fetched.append(request.url))
    for one in (content, long):
        file.write_bytes(render(one))
        page.goto(file.as_uri())
        for width in (380, 820, 1440):
            assert_fits(page, width)
    assert {url for url in fetched if not url.startswith("data:")} == {file.as_uri()}


def test_the_first_screen_has_the_next_step_until_the_project_moves_on(quick_demo, page, tmp_path):
    record, file = quick_demo.demo.project.record(), tmp_path / "report.html"
    drawn_then = drawn(quick_demo.demo.folder).html.encode()
    file.write_bytes(drawn_then)
    page.goto(file.as_uri())
    for width, height in ((1440, 900), (820, 1180)):
        page.set_viewport_size({"width": width, "height": height})
        for part in ("#present", "h1", ".lead", ".next:visible", "#decision .figures"):
            expect(page.locator(part)).to_be_in_viewport(ratio=1)
    assert "moved on" not in page.inner_text("main")
    assert page.locator(".replay video").first.evaluate("v => v.play().then(() => v.duration)") > 1

    later = opened(record, record.cycles[0].settings, record.cycles[0].closed_at)
    file.write_bytes(with_present(drawn_then, later))
    page.reload()
    assert "moved on" in page.inner_text(".next:visible")
    assert page.locator(".command:visible").count() == 0


def test_a_video_plays_and_prints_as_a_still(page, tmp_path, prefect_server, monkeypatch):
    monkeypatch.setattr("robot_flywheel.tracking.mirror.mirror", lambda *_: {})
    (file := tmp_path / "report.html").write_text(drawn(filmed_project(tmp_path, LONG)).html)
    page.goto(file.as_uri())
    video, still = page.locator("video"), page.locator("img")
    assert video.evaluate("one => one.play().then(() => one.duration)") == pytest.approx(4)
    for width in (380, 1280):
        assert_fits(page, width)
    page.emulate_media(media="print")
    assert still.is_visible() and not video.is_visible()
