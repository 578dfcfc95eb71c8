"""The manual's code for running a release without this package."""

import re
from pathlib import Path


def snippet_with(text):
    page = (Path(__file__).parents[2] / "docs/deployment.md").read_text()
    (snippet,) = [one for one in re.findall(r"```python\n(.*?)```", page, re.S) if text in one]
    return snippet
