"""The path templates of `meta/info.json`: filling one in, and finding the files that fit it."""

import re
from collections.abc import Iterable
from posixpath import join, normpath

from robot_flywheel.errors import InputError, choices

_PLACEHOLDER = re.compile(r"\{(\w+)(?::(\d{0,2})[ds]?)?\}")
_ALIASES = {
    **dict.fromkeys(("episode_chunk", "chunk", "chunk_idx", "chunk_id"), "chunk_index"),
    **dict.fromkeys(("episode", "episode_idx", "episode_id"), "episode_index"),
    **dict.fromkeys(("file", "file_idx", "file_id"), "file_index"),
    **dict.fromkeys(("camera", "camera_key", "camera_name", "image_key"), "video_key"),
}
"""Converters mix the names of both versions, and add their own."""


def fill_path(template: str, where: str, **values: int | str) -> str:
    """A path template, filled in: relative to the dataset, and never outside it."""

    def fill(match: re.Match[str]) -> str:
        name, width = _ALIASES.get(match[1], match[1]), match[2]
        if name not in values:
            raise InputError(f"{where}: the path {template!r} uses {name}. {choices(name, values)}")
        return format(values[name], width or "" if isinstance(values[name], int) else "")

    path = normpath(_PLACEHOLDER.sub(fill, template).replace("\\", "/"))
    if path.startswith("/") or ".." in path.split("/") or "\0" in path:
        raise InputError(f"{where}: the path {path!r} leads outside the dataset. Keep it inside.")
    if "{" in path:
        raise InputError(f"{where}: the path {template!r} needs fields like {{file_index:03d}}.")
    return path


def files_like(template: str, root: str, keys: Iterable[str]) -> dict[str, dict[str, str]]:
    """The keys that fit a template, each to the text of its fields, in the order of writing."""
    first, *parts = _PLACEHOLDER.split(normpath(template.replace("\\", "/")))
    names = [_ALIASES.get(name, name) for name in parts[::3]]
    pattern = re.escape(join(root, "") + first)
    for position, (name, text) in enumerate(zip(names, parts[2::3], strict=True)):
        # Possessive, so that a template of many fields in a row cannot take forever.
        field = r"([^/]+)" if name == "video_key" else r"(\d++)"
        again = name == "video_key" and name in names[:position]
        pattern += (rf"(\{names.index(name) + 1})" if again else field) + re.escape(text)
    fits = re.compile(pattern).fullmatch
    found = {key: dict(zip(names, m.groups(), strict=True)) for key in keys if (m := fits(key))}

    def place(key: str) -> list[int]:
        return [int(found[key].get(f"{name}_index", 0)) for name in ("chunk", "file", "episode")]

    return {key: found[key] for key in sorted(found, key=place)}
