from pathlib import Path

from robot_flywheel.config.reference import settings_page


def test_the_settings_page_is_current():
    page = Path(__file__).parents[2] / "docs/settings.md"
    assert page.read_text() == settings_page(), "run `make docs`"
