"""A batch as a Label Studio project: its tasks and its labelling interface.

Each control is named after the sheet's column, so that one set of checks serves both.
"""

import html
import json
from collections.abc import Mapping, Sequence
from urllib.parse import quote
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from robot_flywheel.labels.item import Item
from robot_flywheel.labels.taxonomy import Taxonomy

_OUTCOMES = {
    "success": "It did the job cleanly.",
    "recovered": "It went wrong, then finished the job.",
    "failure": "It did not do the job, or ran out of time.",
    "unsure": "You cannot tell.",
}


def tasks(batch: str, items: Sequence[Item], fps: float) -> bytes:
    return json.dumps([{"data": _task(batch, item, fps)} for item in items], indent=1).encode()


def label_config(items: Sequence[Item], taxonomy: Taxonomy, fps: float) -> bytes:
    """A timeline needs a video in every task. Without one, the onset is typed as a number."""
    view = Element("View")
    SubElement(view, "Text", name="about", value="$about")
    if items and all(item.video for item in items):
        SubElement(view, "Video", name="video", value="$video", frameRate=f"{fps:g}")
        SubElement(view, "Header", value="If it went wrong, mark the frame where that began")
        timeline = SubElement(view, "TimelineLabels", name="onset", toName="video")
        SubElement(timeline, "Label", value="went wrong")
    else:
        if any(item.video for item in items):
            SubElement(view, "HyperText", name="player", value="$player", inline="true")
        SubElement(view, "Header", value="If it went wrong, the frame where that began (from 0)")
        SubElement(view, "Number", name="onset", toName="about", min="0")
    _ask(view, "outcome", "Outcome", _OUTCOMES).set("required", "true")
    _ask(view, "failure_mode", "Failure mode, unless it was a success", taxonomy.failure_modes)
    _ask(view, "exclude", "Exclude", {"yes": "The robot should not learn from this episode."})
    SubElement(view, "Header", value="Note")
    SubElement(view, "TextArea", name="note", toName="about")
    indent(view)
    return f"{tostring(view, encoding='unicode')}\n".encode()


def _ask(view: Element, name: str, title: str, hints: Mapping[str, str]) -> Element:
    SubElement(view, "Header", value=title)
    control = SubElement(view, "Choices", name=name, toName="about", showInline="true")
    for value, hint in hints.items():
        SubElement(control, "Choice", value=value, hint=hint)
    return control


def _task(batch: str, item: Item, fps: float) -> dict[str, object]:
    about = f"{item.recording}, episode {item.index}, {item.frames} frames. {item.reason}"
    data: dict[str, object] = {"episode": item.episode, "batch": batch, "about": about}
    if not item.video:
        return data | {"player": "<p>This episode has no video.</p>"}
    url = item.video if "://" in item.video else f"/data/local-files/?d={quote(item.video)}"
    first = round(item.start_s * fps)
    return data | {
        "about": f"{about} (Frames {first + 1} to {first + item.frames} of the video.)",
        "video": url,
        "first_frame": first,
        "player": f'<video controls src="{html.escape(url + item.time_fragment(fps))}"></video>',
    }
