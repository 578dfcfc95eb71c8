"""Text in Markdown, which Prefect and MLflow both render."""

import re

from robot_flywheel.redact import redacted

_MARKUP = re.compile(
    r"""[\\`*\[\]<>&|#~@$]
    | (?<![A-Za-z0-9])_ | _(?![A-Za-z0-9])  # within a word it is plain
    | :(?=//|\S+:) | (?<=www)\. | \.(?=\.\.)  # an address, an emoji's name, an ellipsis
    | ^[-+=] | ^\d+[.)]  # a list
    """,
    re.VERBOSE,
)


def as_markdown(text: str) -> str:
    """One line of Markdown that shows `text` as it is. It may quote users' files.

    It uses character references, since MLflow's renderer ignores a backslash before `<` or `&`.
    """
    return _MARKUP.sub(_referenced, " ".join(redacted(text).split()))


def _referenced(found: re.Match[str]) -> str:
    return "".join(f"&#{ord(character)};" for character in found[0])
