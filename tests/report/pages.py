"""Reading a report as its reader would."""

import re
from html.parser import HTMLParser

from robot_flywheel.report.gather import content_of
from robot_flywheel.report.page import render
from robot_flywheel.state.project import Project
from robot_flywheel.state.report_file import with_present

HOSTILE = '<img src=x onerror="alert(1)">{{ 7 * 7 }}'


class Page(HTMLParser):
    """`page["checks"]` is that section's text, and `page.tags` each element with its attributes."""

    def __init__(self, html):
        super().__init__()
        self.html, self.tags, self.sections, self._in = html, [], {}, "head"
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        if tag in ("section", "header", "aside", "nav", "footer"):
            self._in = dict(attributes).get("id", tag)

    def handle_data(self, data):
        self.sections.setdefault(self._in, []).append(data)

    @property
    def shows_advice(self):
        """It was drawn for the situation that its slot gives."""
        return len(set(re.findall(r'data-situation="(.*?)"', self.html))) == 1

    def __getitem__(self, section):
        return " ".join(" ".join(self.sections[section]).split())


def drawn(folder, cycle=1, record=None):
    project = Project(folder)
    record = record or project.record()
    return Page(with_present(render(content_of(project, record, cycle)), record).decode())


def left(folder):
    """The page that the flows left."""
    return Page((folder / "reports/cycle-1.html").read_text())
