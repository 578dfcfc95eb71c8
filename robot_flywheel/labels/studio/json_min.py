"""Label Studio's JSON-MIN export, put back into the shape of its full export."""

import re
from typing import Any

from robot_flywheel.labels.studio.fields import EPISODE_KEYS, TASK_KEYS

_BOOKKEEPING = {
    "id",
    "annotator",
    "annotation_id",
    "created_at",
    "updated_at",
    "lead_time",
    "agreement",
    "was_cancelled",
}
_RESULT_KEYS = {
    "choices",
    "text",
    "number",
    "rating",
    "ranges",
    "timeserieslabels",
    "keypointlabels",
    "sequence",
}
_IMAGE_SIZE = ("original_width", "original_height")
_FREE_TEXT = re.compile(r"(note|comment|remark)s?", re.IGNORECASE)
_ADDRESS = re.compile(r"/|\w+://|.*\.(mp4|webm|csv)$")


def as_full(entry: dict[str, Any]) -> dict[str, Any]:
    """JSON-MIN flattens a task's data, then `id`, then one annotation's answers into one object.

    A single choice and a single text are both bare strings, so only its name marks a text.
    """
    keys = list(entry)
    in_order = {"id", "annotator"} <= set(keys) and keys.index("id") < keys.index("annotator")
    before_id = keys[: keys.index("id")] if in_order else []
    data, results = {}, []
    for key, value in entry.items():
        if key in _BOOKKEEPING:
            continue
        parts = value if isinstance(value, list) else [value]
        plain = not any(isinstance(part, dict) and part.keys() & _RESULT_KEYS for part in parts)
        address = isinstance(value, str) and _ADDRESS.match(value) and not _FREE_TEXT.fullmatch(key)
        if key in (*EPISODE_KEYS, *TASK_KEYS) or (plain and (key in before_id or address)):
            data[key] = value
        else:
            results += [_result(key, part) for part in parts]
    annotation = {
        "id": entry.get("annotation_id") or None,
        "created_at": entry.get("created_at") or None,
        "completed_by": entry.get("annotator") or None,
        "updated_at": entry.get("updated_at") or None,
        "was_cancelled": entry.get("was_cancelled", False),
        "result": results,
    }
    labelled = results or entry.get("annotation_id")
    return {"id": entry.get("id"), "data": data, "annotations": [annotation] if labelled else []}


def _result(control: str, part: Any) -> dict[str, Any]:
    size = {key: part[key] for key in _IMAGE_SIZE if key in part} if isinstance(part, dict) else {}
    return {"from_name": control, "value": _value(control, part), **size}


def _value(control: str, part: Any) -> Any:
    if isinstance(part, str):
        return {"text" if _FREE_TEXT.fullmatch(control) else "choices": [part] if part else []}
    return part if isinstance(part, dict) else {"number": part}
