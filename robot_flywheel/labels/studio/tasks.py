"""A batch's tasks for Label Studio, each with its plots' data and its pre-filled guess."""

import json
from collections.abc import Iterator, Sequence
from html import escape
from typing import Any
from urllib.parse import quote

from robot_flywheel.episodes.channels import Channels
from robot_flywheel.labels.batch.item import Item
from robot_flywheel.labels.batch.signals import rounded, sampled
from robot_flywheel.labels.label import Label
from robot_flywheel.labels.studio.fields import LOCAL_FILES, MARKS, PLOT_AXIS, WENT_WRONG
from robot_flywheel.labels.studio.interface import on_video, point_labels
from robot_flywheel.labels.taxonomy import CHOICES, Taxonomy

GUESSES = "guess"
"""The model version under which Label Studio keeps the pre-filled answers."""
_NO_PICTURE = "data:image/svg+xml," + quote(
    '<svg xmlns="http://www.w3.org/2000/svg" width="640" height="24">'
    '<text y="16">It has no picture.</text></svg>'
)


def tasks(batch: str, items: Sequence[Item], taxonomy: Taxonomy, channels: Channels) -> bytes:
    """A JSON list, with a task on each line."""
    filmed, lines = on_video(items), []
    pictured = any(item.picture for item in items)
    for item in items:
        data = {
            "episode": item.episode,
            "batch": batch,
            "taxonomy_version": taxonomy.version,
            "opinions": item.opinions,
            PLOT_AXIS: "frame",
            **_shown(item, channels, filmed),
        }
        if pictured:
            data["first_frame"] = (
                LOCAL_FILES + item.picture_file if item.picture_file else _NO_PICTURE
            )
            data["keypoints_wanted"] = point_labels(item.points, taxonomy)
        task: dict[str, Any] = {"data": data}
        if item.guess and (answers := list(_answers(item.guess, filmed))):
            result = [{"id": f"guess{number}", **one} for number, one in enumerate(answers)]
            task["predictions"] = [{"model_version": GUESSES, "result": result}]
        lines.append(json.dumps(task, separators=(",", ":")))
    return ("[\n" + ",\n".join(lines) + "\n]\n").encode()


def player(url: str) -> str:
    """For a batch in which only some episodes have a clip."""
    return f'<video controls height="320" style="max-width: 100%" src="{escape(url)}"></video>'


def _shown(item: Item, channels: Channels, filmed: bool) -> dict[str, Any]:
    frames, values = sampled(item, channels)
    shown: dict[str, Any] = {"about": f"{item.episode}, {item.frames} frames. {item.reason}"}
    if item.task:
        shown |= {"instruction": item.task, "about": f"Task: {item.task}\n{shown['about']}"}
    if item.guess:
        shown["about"] += " The answers filled in are guesses: check each one."
    if item.clip_file:
        shown["video"] = LOCAL_FILES + item.clip_file
    if not filmed:
        shown["player"] = player(shown["video"]) if item.clip else "<p>It has no clip.</p>"
    series = {f"s{number}": rounded(column) for number, column in enumerate(values.T)}
    # Beside a clip the plots count as its timeline does, from 1. Nothing is drawn on them then.
    return shown | {"signals": {"frame": (frames + filmed).tolist(), **series}}


def _answers(guess: Label, filmed: bool) -> Iterator[dict[str, Any]]:
    chosen = {"outcome": None if guess.outcome == "unknown" else guess.outcome}
    for control, choice in (chosen | {field: getattr(guess, field) for field in CHOICES}).items():
        if choice:
            yield _result(control, "about", "choices", {"choices": [choice]})
    onset = [] if guess.onset is None else [("onset", WENT_WRONG, guess.onset, guess.onset + 1)]
    for track, name, start, stop in [*onset, *guess.segments]:
        labels = [f"{track}: {name}"]
        if filmed:
            value = {"ranges": [{"start": start + 1, "end": stop}], "timelinelabels": labels}
            yield _result(MARKS, "video", "timelinelabels", value)
        else:
            span = {"start": start, "end": stop - 1, "instant": stop - start == 1}
            yield _result(MARKS, "signals", "timeserieslabels", span | {"timeserieslabels": labels})


def _result(control: str, target: str, kind: str, value: dict[str, Any]) -> dict[str, Any]:
    return {"from_name": control, "to_name": target, "type": kind, "value": value}
