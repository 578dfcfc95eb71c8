"""Episodes as the files of a batch."""

import io
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from matplotlib.image import imsave

from robot_flywheel.annotation.normal import normal_episodes
from robot_flywheel.episodes.drawing import Drawing
from robot_flywheel.episodes.episode import Episode
from robot_flywheel.episodes.video import read_frames
from robot_flywheel.errors import InputError
from robot_flywheel.labels.batch.brief import Brief, Normal
from robot_flywheel.labels.batch.files import Item, Scene, batch_files
from robot_flywheel.labels.batch.normal import NormalSignals
from robot_flywheel.labels.label import Label, Segment
from robot_flywheel.labels.mosaic import Mosaic
from robot_flywheel.labels.quality.rulings import is_adjudication
from robot_flywheel.sheets.sheet import write_sheet
from robot_flywheel.stage.context import Context
from robot_flywheel.store import folders
from robot_flywheel.triage.select import Pick

SPOT_CHECK = "A spot check."
"""The reason given for audit and gold items alike, so that neither stands out."""
WITH_LANDMARKS = 10
"""Landmarks do not move, so they are asked for on only a batch's first few pictures."""


class Ask(NamedTuple):
    episode: str
    reason: str
    guess: Pick | None = None
    opinions: int = 1
    """0 for a scene that is only to be corrected."""
    correct: bool = False
    hint: int | None = None
    """The frame to look near."""
    answers: tuple[Label, ...] = ()
    """For an adjudicator."""


def batch_for(
    context: Context,
    name: str,
    asks: Sequence[Ask],
    scenes: Sequence[Scene] = (),
    people: Sequence[str] = (),
) -> dict[str, bytes]:
    """Key to content. With `people`, the batch is for them."""
    catalogue, settings = context.data.catalogue, context.settings
    taxonomy = context.project.settings.taxonomy
    episodes = catalogue.episodes(one.episode for one in asks)
    shown = [one for ask, one in zip(asks, episodes, strict=True) if ask.opinions]
    pictures = {one.id: picture for one in shown if (picture := _picture(context, one))}
    points = dict.fromkeys(pictures, tuple(taxonomy.keypoints))
    points |= dict.fromkeys(islice(pictures, WITH_LANDMARKS), tuple(taxonomy.points))
    clips = [_clip(context, one, has_picture=one.id in pictures) for one in episodes]
    items = [
        Item(
            episode=ask.episode,
            recording=catalogue.table["recording"][ask.episode].removeprefix(
                f"{folders.RECORDINGS}/"
            ),
            index=episode.index,
            frames=len(episode),
            reason=ask.reason,
            scene=episode.origin.scene,
            guess=_guess(context, ask.guess, episode) if ask.guess else None,
            signals=episode,
            clip=clip,
            opinions=ask.opinions,
            picture=pictures.get(episode.id),
            points=points.get(episode.id, ()),
            hint=ask.hint,
            drawing=None if clip else _drawing(context, episode),
            answers=ask.answers,
        )
        for ask, episode, clip in zip(asks, episodes, clips, strict=True)
    ]
    to_correct = [item for item, ask in zip(items, asks, strict=True) if ask.correct]
    to_label = [item for item in items if item.opinions]
    brief = _brief(context, name, episodes, people)
    files = batch_files(name, to_label, to_correct, taxonomy, settings.channels, scenes, brief)
    # Beside the folder and not in it: a recording's name can give away an operator or a gold item.
    key = [
        {"episode": i.episode, "recording": i.recording, "episode_index": i.index} for i in items
    ]
    keys = {f"{folders.BATCHES}/{name}-key.csv": write_sheet(list(key[0]), key)} if key else {}
    return {f"{folders.BATCHES}/{name}/{file}": data for file, data in files.items()} | keys


def _brief(context: Context, name: str, shown: Sequence[Episode], people: Sequence[str]) -> Brief:
    normals = {}
    for number, (task, known, examples) in enumerate(normal_episodes(context, shown), 1):
        signals = NormalSignals(examples, context.settings.channels)
        episode = examples[signals.most_typical]
        clip = _clip(context, episode, has_picture=True)
        file, drawing = (
            (f"clips/normal-{number}.mp4", None) if clip else (None, _drawing(context, episode))
        )
        normals[task] = Normal(known, episode, signals, file, clip, drawing)
    settings, inbox = context.project.settings, context.project.store.locate(folders.LABELS)
    judges = context.data.review.annotators if is_adjudication(name) else ()
    return Brief(
        project=settings.name,
        job=settings.job,
        inbox=inbox if "://" in inbox else None,
        normals=normals,
        people=tuple(people),
        barred=tuple(one.name for one in judges if one.status == "paused"),
    )


def _drawing(context: Context, episode: Episode) -> Drawing | None:
    return context.simulator.drawing(episode) if context.simulator else None


def _guess(context: Context, pick: Pick, episode: Episode) -> Label | None:
    taxonomy = context.project.settings.taxonomy
    known = {"phase": taxonomy.phases, "event": taxonomy.events, "gripper": taxonomy.gripper_states}
    seen = map(Segment._make, context.simulator.segments(episode)) if context.simulator else ()
    segments = tuple(one for one in seen if one.label in known[one.track])
    if pick.failed is None and not segments:
        return None
    return Label(
        episode=pick.episode,
        annotator="guess",
        taxonomy_version=taxonomy.version,
        outcome={True: "failure", False: "success", None: "unknown"}[pick.failed],
        segments=segments,
    )


def _picture(context: Context, episode: Episode) -> bytes | None:
    """The first frame, if there are keypoints to mark on it."""
    camera = context.settings.channels.first_camera
    if camera and camera.key in episode.videos and context.project.settings.taxonomy.keypoints:
        with suppress(InputError):
            (frame,) = read_frames(context.project.store, episode.videos[camera.key], 1)
            imsave(png := io.BytesIO(), frame, format="png")
            return png.getvalue()
    return None


def _clip(context: Context, episode: Episode, has_picture: bool) -> bytes | None:
    """From every camera whose video is there. People can still label from the signals."""
    channels = context.settings.channels
    mosaic = Mosaic(context.project.store, episode, list(episode.videos))
    # A triggered camera's one picture is all there is to see of it.
    shown = {one.key for one in channels.cameras[:1] if one.triggered and has_picture}
    return None if shown.issuperset(mosaic.cameras) else mosaic.clip(0, len(episode), channels.fps)
