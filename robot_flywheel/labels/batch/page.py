"""A batch's page: one HTML file that needs no server, and loads only the files beside it."""

import hashlib
from base64 import b64encode
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, StrictUndefined, Template

from robot_flywheel.episodes.channels import Channels
from robot_flywheel.episodes.tasks import task_key
from robot_flywheel.labels.batch.brief import Brief
from robot_flywheel.labels.batch.instructions import asked, on_signing
from robot_flywheel.labels.batch.item import Item
from robot_flywheel.labels.batch.normal import NormalSignals
from robot_flywheel.labels.batch.page_data import item_data, normal_data
from robot_flywheel.labels.batch.signals import signals_of
from robot_flywheel.labels.taxonomy import TRACKS, Taxonomy

_COMPARED = 40
_STYLES = ("page.css", "evidence.css", "answers.css")
_SCRIPTS = (
    *("dom.js", "batch.js", "solids.js", "drawing.js", "player.js", "plots.js"),
    *("answers.js", "sheet.js", "segments.js", "keypoints.js", "form.js", "dialogs.js"),
    *("keys.js", "main.js"),
)
"""They share one scope, in this order."""


def page(
    name: str, items: Sequence[Item], taxonomy: Taxonomy | None, channels: Channels, brief: Brief
) -> bytes:
    """With no taxonomy it asks nothing, and shows operators the scenes to correct."""
    tasks = [task_key(item.task) for item in items]
    normals = {task: brief.normals[task] for task in tasks if task in brief.normals}
    usual = {task: normal.signals for task, normal in normals.items()}
    # With no normal episode, the signals that stand out from the batch's others come first.
    for task in set(tasks) - usual.keys():
        own = (item.signals for item, key in zip(items, tasks, strict=True) if key == task)
        if others := [one for one in own if one][:_COMPARED]:
            usual[task] = NormalSignals(others, channels)
    numbers = {task: number for number, task in enumerate(normals)}
    episodes = [
        item_data(item, usual.get(task), channels)
        | {"normal": numbers.get(task), "scene": None if taxonomy else item.scene}
        for item, task in zip(items, tasks, strict=True)
    ]
    batch = {
        "project": brief.project,
        "name": name,
        "job": brief.job,
        "inbox": brief.inbox,
        "fps": channels.fps,
        "signals": signals_of(channels),
        "episodes": [item.episode for item in items],
        "normals": [normal_data(one, channels) for one in normals.values()],
        "asks": taxonomy and _asks(items, taxonomy, brief),
    }
    shown = {"batch": batch, "episodes": episodes, "signing": on_signing(name, brief.people)}
    return _template().render(shown, classes=taxonomy and asked(taxonomy), tracks=TRACKS).encode()


def _asks(items: Sequence[Item], taxonomy: Taxonomy, brief: Brief) -> dict[str, Any]:
    return {
        "version": taxonomy.version,
        "columns": [*asked(taxonomy), "onset", "exclude", "keypoints", "note"],
        "points": {name: taxonomy.points[name] for item in items for name in item.points},
        "opinions": sum(item.opinions for item in items),
        "people": brief.people,
        "barred": brief.barred,
        "adjudication": any(item.answers for item in items),
    }


@cache
def _template() -> Template:
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    inline = {"style": _source(*_STYLES), "script": _source(*_SCRIPTS)}
    digests = {f"{key}_digest": _digest(text) for key, text in inline.items()}
    return environment.from_string(_source("page.html"), inline | digests)


def _source(*names: str) -> str:
    return "\n".join((files(__package__) / "assets" / one).read_text("utf-8") for one in names)


def _digest(text: str) -> str:
    """What a content security policy needs to allow this text and no other."""
    return f"sha256-{b64encode(hashlib.sha256(text.encode()).digest()).decode()}"
