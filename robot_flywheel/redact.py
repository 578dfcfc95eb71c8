"""Keeping credentials out of whatever is printed, logged or stored."""

import os
import re

_SECRET_NAME = re.compile(r"SECRET|PASSWORD|TOKEN|API_KEY|AUTH_STRING", re.IGNORECASE)
_USERINFO = re.compile(r"(?<=://)[^\s@]*:[^\s]*@|(?<=://)[^/\s@]+@")
_QUERY = re.compile(r"([?&]\w*(?:password|secret|token|key|signature)=)[^&\s]+", re.IGNORECASE)
_SHORTEST = 6
"""A shorter value would blank out ordinary words and numbers."""


def redacted(text: str) -> str:
    """Without the credentials in any URL, or the value of any secret environment variable."""
    for name, value in os.environ.items():
        if len(value) >= _SHORTEST and _SECRET_NAME.search(name):
            text = text.replace(value, "***")
    return _QUERY.sub(r"\1***", _USERINFO.sub("", text))
