"""A cycle's report as one HTML file, which loads nothing."""

import re
from base64 import b64encode
from functools import cache
from hashlib import sha256

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from robot_flywheel.report import figures, geometry
from robot_flywheel.report.content import Content
from robot_flywheel.stats.difference import minus


def render(content: Content) -> bytes:
    return _environment().get_template("cycle.html").render(content._asdict()).encode()


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("robot_flywheel.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(geometry=geometry, minus=minus)
    environment.filters.update(
        percent=figures.percent,
        doubt=figures.doubt,
        points=figures.points,
        amount=figures.amount,
        span=figures.span,
        extent=figures.extent,
        counted=figures.counted,
        prose=_prose,
        day=figures.day,
        sha256=lambda text: sha256(text.encode()).digest(),
        base64=lambda data: b64encode(data).decode(),
    )
    return environment


def _prose(text: str) -> Markup:
    """Summaries put commands in backticks."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))
