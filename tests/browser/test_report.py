"""A cycle's report in Chromium."""

import pytest

from robot_flywheel.report.gather import content_of
from robot_flywheel.report.page import render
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
        for width in (380, 700, 1280):
            assert_fits(page, width)
    assert set(fetched) == {file.as_uri()}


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
