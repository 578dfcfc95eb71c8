"""The files that ask people for labels and corrections."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from robot_flywheel.episodes.channels import Channels
from robot_flywheel.labels import keypoints
from robot_flywheel.labels.answers import segment_cells
from robot_flywheel.labels.batch.brief import Brief, Normal
from robot_flywheel.labels.batch.instructions import (
    FOR_OPERATORS,
    asked,
    for_annotators,
    for_pictures,
)
from robot_flywheel.labels.batch.item import Item
from robot_flywheel.labels.batch.page import page
from robot_flywheel.labels.label import Label
from robot_flywheel.labels.studio.fields import CONFIG_FILE, TASKS_FILE
from robot_flywheel.labels.studio.interface import label_config
from robot_flywheel.labels.studio.tasks import tasks
from robot_flywheel.labels.taxonomy import CHOICES, Taxonomy
from robot_flywheel.sheets.sheet import write_sheet

LABELS_SHEET = "labels.csv"
CORRECTIONS_SHEET = "corrections.csv"

_ALWAYS_ASKED = ("annotator", "outcome", "failure_mode", "onset", "exclude")
_ON_PICTURES = (keypoints.COLUMN, keypoints.WANTED_COLUMN, "picture")
_CONTEXT = ("guess", "reason", "frames", "clip", "batch", "taxonomy_version")
_CORRECTION_COLUMNS = ("scene", "task", "episode", "recording", "episode_index", "reason")
_NO_BRIEF = Brief()


class Scene(NamedTuple):
    """One to correct that has no episode to label, such as a failed trial's."""

    scene: str
    reason: str
    task: str = ""


def batch_files(
    name: str,
    to_label: Sequence[Item],
    to_correct: Sequence[Item],
    taxonomy: Taxonomy,
    channels: Channels,
    scenes: Sequence[Scene] = (),
    brief: Brief = _NO_BRIEF,
) -> dict[str, bytes]:
    """File name to content, for the batch's folder in the outbox.

    Only the corrections' sheet and page say where an episode came from.
    """
    corrections = [*map(_to_correct, to_correct), *(one._asdict() for one in scenes)]
    files, readme = _for_labels(name, to_label, taxonomy, channels, brief)
    if corrections:
        files[CORRECTIONS_SHEET] = _sheet(_CORRECTION_COLUMNS, corrections)
        readme += FOR_OPERATORS
    if any(item.clip or item.drawing for item in to_correct):
        shown = [replace(item, picture=None) for item in to_correct]
        files |= _clips(shown, brief) | {
            "corrections.html": page(name, shown, None, channels, brief)
        }
    return files | {"README.md": readme.encode()}


def _for_labels(
    name: str, to_label: Sequence[Item], taxonomy: Taxonomy, channels: Channels, brief: Brief
) -> tuple[dict[str, bytes], str]:
    """The files, and their part of the README."""
    if not to_label:
        return {}, f"# Batch {name}\n\nIt has nothing to label.\n"
    pictures = {i.picture_file: i.picture for i in to_label if i.picture_file and i.picture}
    answers = [*_ALWAYS_ASKED, *asked(taxonomy), *(_ON_PICTURES if pictures else ())]
    columns = list(dict.fromkeys(["episode", "task", *answers, "note", *_CONTEXT]))
    rows = [_to_label(item, name, taxonomy) for item in to_label for _ in range(item.opinions)]
    readme = for_annotators(name, taxonomy, channels.fps, brief)
    if pictures:
        readme += for_pictures(taxonomy)
    files = {
        LABELS_SHEET: _sheet(columns, rows),
        "episodes.html": page(name, to_label, taxonomy, channels, brief),
        TASKS_FILE: tasks(name, to_label, taxonomy, channels),
        CONFIG_FILE: label_config(to_label, taxonomy, channels),
        **_clips(to_label, brief),
        **pictures,
    }
    return files, readme


def _clips(items: Sequence[Item], brief: Brief) -> dict[str, bytes]:
    shown: list[Item | Normal] = [*items, *brief.normals.values()]
    return {one.clip_file: one.clip for one in shown if one.clip_file and one.clip}


def _sheet(columns: Sequence[str], rows: Sequence[Mapping[str, object]]) -> bytes:
    """Without the column `task` if it would be blank, and so look like a question."""
    named = any(row["task"] for row in rows)
    return write_sheet([column for column in columns if named or column != "task"], rows)


def _to_label(item: Item, batch: str, taxonomy: Taxonomy) -> dict[str, object]:
    return {
        "episode": item.episode,
        "task": item.task,
        "guess": item.guess and _in_words(item.guess),
        "reason": item.reason,
        "frames": item.frames,
        "clip": item.clip_file,
        "picture": item.picture_file,
        keypoints.WANTED_COLUMN: "; ".join(item.points),
        "batch": batch,
        "taxonomy_version": taxonomy.version,
    }


def _in_words(guess: Label) -> str:
    """One cell, apart from the answers, so that an untouched row is never taken for a label."""
    cells = {field: getattr(guess, field) for field in ("outcome", *CHOICES, "onset")}
    cells |= segment_cells(guess.segments)
    return ". ".join(
        f"{key}: {cell}" for key, cell in cells.items() if cell not in (None, "unknown")
    )


def _to_correct(item: Item) -> dict[str, object]:
    return {
        "scene": item.scene,
        "task": item.task,
        "episode": item.episode,
        "recording": item.recording,
        "episode_index": item.index,
        "reason": item.reason,
    }
