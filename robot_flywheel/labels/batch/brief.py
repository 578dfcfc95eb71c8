"""What a batch tells people beyond its episodes."""

from collections.abc import Mapping
from typing import NamedTuple

from robot_flywheel.episodes.drawing import Drawing
from robot_flywheel.episodes.episode import Episode
from robot_flywheel.labels.batch.normal import NormalSignals


class Normal(NamedTuple):
    """An episode to compare with. Its id is never shown."""

    known: str
    """What is known of its outcome, as a sentence."""
    episode: Episode
    signals: NormalSignals
    clip_file: str | None = None
    clip: bytes | None = None
    drawing: Drawing | None = None


class Brief(NamedTuple):
    project: str = ""
    job: str = ""
    inbox: str | None = None
    """The URL of the inbox for labels. A folder's path is left out, since folders move."""
    normals: Mapping[str, Normal] = {}
    """By `task_key`."""
    people: tuple[str, ...] = ()
    """If only certain people's answers count, their names."""
    barred: tuple[str, ...] = ()
    """Paused annotators, who may not adjudicate."""
