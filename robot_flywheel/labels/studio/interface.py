"""A batch's labelling interface for Label Studio, generated from the taxonomy.

Each control or track is named after the sheet's column, so that one set of checks serves both.
"""

import re
from collections.abc import Mapping, Sequence
from itertools import cycle, groupby
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from robot_flywheel.episodes.channels import Channels
from robot_flywheel.labels import keypoints
from robot_flywheel.labels.batch.item import Item
from robot_flywheel.labels.batch.signals import signals_of
from robot_flywheel.labels.label import NEW_FAILURE_MODE
from robot_flywheel.labels.studio.fields import MARKS, WENT_WRONG
from robot_flywheel.labels.taxonomy import TRACKS, Taxonomy

OUTCOMES = {
    "success": "It did the job cleanly.",
    "recovered": "It went wrong, then finished the job.",
    "failure": "It did not do the job, or ran out of time.",
    "unsure": "You cannot tell.",
}
NO_MODE_FITS = {NEW_FAILURE_MODE: "It fails in a way that needs a name. Describe it in the note."}

_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#8c564b", "#666666", "#999933")
_HEADING = "font-size: 14px; font-weight: 600; margin: 4px 0"
_LINES_A_PLOT = 4


def on_video(items: Sequence[Item]) -> bool:
    """A timeline needs a clip in every task. Otherwise ranges are drawn on the plots."""
    return bool(items) and all(item.clip for item in items)


def label_config(items: Sequence[Item], taxonomy: Taxonomy, channels: Channels) -> bytes:
    """What there is to look at is on the left, and the questions stay in view on the right."""
    view = Element("View")
    SubElement(view, "Text", name="about", value="$about")
    columns = SubElement(view, "View", style="display: flex; gap: 16px; align-items: flex-start")
    evidence = SubElement(columns, "View", style="flex: 1; min-width: 0")
    if any(item.picture for item in items):
        _picture(evidence)
    filmed = on_video(items)
    _tracks(evidence, taxonomy, filmed)
    if filmed:
        video = {"frameRate": f"{channels.fps:.10g}", "height": "320", "timelineHeight": "150"}
        SubElement(evidence, "Video", video, name="video", value="$video")
    elif any(item.clip for item in items):
        SubElement(evidence, "HyperText", name="player", value="$player", inline="true")
    if not filmed or any(item.signals for item in items):
        _plots(evidence, channels)
    style = "width: 230px; flex: none; position: sticky; top: 0"
    _questions(SubElement(columns, "View", style=style), taxonomy)
    indent(view)
    return f"{tostring(view, encoding='unicode')}\n".encode()


def point_labels(names: Sequence[str], taxonomy: Taxonomy) -> list[dict[str, str]]:
    """Each task lists its own, since landmarks are wanted in only a few."""
    return [
        {"value": name, "hint": _inert(taxonomy.points[name]), "background": colour}
        for name, colour in zip(names, cycle(_COLOURS))
    ]


def _picture(view: Element) -> None:
    SubElement(view, "Header", value="Pick a point, then click on the picture", style=_HEADING)
    labels = {"value": "$keypoints_wanted", "maxUsages": "1", "strokeWidth": "2"}
    SubElement(view, "KeyPointLabels", labels, name=keypoints.COLUMN, toName="first_frame")
    zoom = {"zoom": "true", "zoomControl": "true", "defaultZoom": "fit", "maxWidth": "640px"}
    SubElement(view, "Image", zoom, name="first_frame", value="$first_frame")


def _tracks(view: Element, taxonomy: Taxonomy, filmed: bool) -> None:
    tag, target = ("TimelineLabels", "video") if filmed else ("TimeSeriesLabels", "signals")
    surface = "timeline" if filmed else "plots"
    SubElement(view, "Header", value=f"Pick a label, then drag on the {surface}", style=_HEADING)
    control = SubElement(view, tag, name=MARKS, toName=target)
    onset = {"value": f"onset: {WENT_WRONG}", "hint": "The frame where it began to go wrong."}
    SubElement(control, "Label", onset, background="#d62728")
    colours = cycle(_COLOURS)
    for track, group in TRACKS.items():
        for name, hint in taxonomy.classes(group).items():
            label = {"value": f"{track}: {name}", "hint": _inert(hint)}
            SubElement(control, "Label", label, background=next(colours))


def _plots(view: Element, channels: Channels) -> None:
    """Label Studio scales each line by itself, so a y axis would mislead. Hovering gives values."""
    source = {"value": "$signals", "valueType": "json", "timeColumn": "frame"}
    axis = {"timeDisplayFormat": ".0f", "overviewWidth": "100%"}
    series = SubElement(view, "TimeSeries", source | axis, name="signals")
    for _, channel in groupby(enumerate(signals_of(channels)), key=lambda pair: pair[1].channel):
        lines = list(channel)
        for first in range(0, len(lines), _LINES_A_PLOT):
            plot = SubElement(series, "MultiChannel", height="90", showYAxis="false")
            some = lines[first : first + _LINES_A_PLOT]
            for (number, (key, name, unit)), colour in zip(some, _COLOURS, strict=False):
                legend = _inert(f"{key} {name}" + (f" ({unit})" if unit else ""))
                line = {"legend": legend, "strokeColor": colour, "displayFormat": ".3~g"}
                SubElement(plot, "Channel", line, column=f"s{number}")


def _questions(view: Element, taxonomy: Taxonomy) -> None:
    _ask(view, "outcome", OUTCOMES).set("required", "true")
    when = {"whenTagName": "outcome", "whenChoiceValue": "failure,recovered"}
    went_wrong = SubElement(view, "View", when, visibleWhen="choice-selected")
    modes = _ask(went_wrong, "failure_mode", taxonomy.failure_modes | NO_MODE_FITS)
    # On the control too, so that an answer hidden by a change of outcome is not submitted.
    modes.attrib |= when | {"visibleWhen": "choice-selected"}
    for name, classes in (("material", taxonomy.materials), ("lighting", taxonomy.lighting)):
        if classes:
            _ask(view, name, classes)
    _ask(view, "exclude", {"yes": "The robot should not learn from this episode."})
    SubElement(view, "Header", value="Note", style=_HEADING)
    SubElement(view, "TextArea", name="note", toName="about", rows="1", editable="true")


def _ask(view: Element, name: str, hints: Mapping[str, str]) -> Element:
    SubElement(view, "Header", value=name.replace("_", " ").capitalize(), style=_HEADING)
    control = SubElement(view, "Choices", name=name, toName="about", showInline="true")
    for value, hint in hints.items():
        SubElement(control, "Choice", value=value, hint=_inert(hint))
    return control


def _inert(text: str) -> str:
    """XML cannot hold control characters, and Label Studio reads `$name` as a task's variable."""
    return re.sub(r"[\x00-\x1f]", " ", text).replace("$", "\N{FULLWIDTH DOLLAR SIGN}")
