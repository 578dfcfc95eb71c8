"""The manual's links lead somewhere, and what it lists is what the code has."""

import re
from pathlib import Path

import pytest

from robot_flywheel.cli.reference import commands_page

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w\- ]", "", one.lower()).replace(" ", "-") for one in headings}


def broken_links(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield link


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_and_anchor_resolves(page):
    assert list(broken_links(page)) == []


def test_a_missing_file_or_heading_is_a_broken_link(tmp_path):
    page = tmp_path / "a.md"
    page.write_text("# The `x`, y\n[1](#the-x-y) [2](a.md#z) [3](b.md)\n```sh\n# z\n```\n")
    assert list(broken_links(page)) == ["a.md#z", "b.md"]


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [one.name for one in PAGES[1:] if f"({one.relative_to(ROOT)})" not in readme] == []


def test_the_source_names_only_pages_that_exist():
    folders = "robot_flywheel", "flows", "tasks", "models", "benchmarks", "infra"
    files = [one for name in folders for one in (ROOT / name).rglob("*")]
    texts = [one.read_text() for one in files if one.suffix in (".py", ".yaml", ".in")]
    named = {name for text in texts for name in re.findall(r"docs/[\w-]+\.md", text)}
    assert {name for name in named if not (ROOT / name).exists()} == set()


def test_the_commands_page_is_current():
    page = (ROOT / "docs/commands.md").read_text()
    assert page == commands_page(page), "run `make docs`"


def test_contributing_names_every_package():
    page = (ROOT / "docs/contributing.md").read_text()
    packages = [one.parent.name for one in ROOT.glob("robot_flywheel/*/__init__.py")]
    assert [name for name in packages if f"| `{name}` |" not in page] == []
