"""The made-up account, and batches of a real robot's episodes."""

import io
from dataclasses import replace
from itertools import islice

import numpy as np
from matplotlib.image import imsave

from robot_flywheel.episodes.channels import Camera
from robot_flywheel.episodes.recording import read_recording
from robot_flywheel.episodes.video import clip
from robot_flywheel.labels.batch.files import Item, batch_files
from robot_flywheel.labels.label import Label, Segment
from robot_flywheel.labels.taxonomy import Taxonomy
from robot_flywheel.store.local import LocalStore

EMAIL, PASSWORD, TOKEN = "ana@example.com", "made-up-password", "made0up0token0123456789"
MARKUP = '<img src=x onerror="window.ran=1"> $video & co'
TAXONOMY = Taxonomy(
    lighting={"normal": MARKUP, "dim": "Too dark."},
    keypoints={"top": MARKUP, "foot": "Where it stands."},
    landmarks={"corner": "Of the tray."},
)
CAMERA = Camera(key="front", width=96, height=72, feeds="observation.state")
DOTS = {"top": (17, 12), "foot": (80, 55)}
COLOURS = {"top": (255, 0, 255), "foot": (0, 255, 0)}
GUESS = Label(
    episode="",
    annotator="guess",
    taxonomy_version=1,
    outcome="failure",
    failure_mode="dropped",
    onset=30,
    segments=(Segment("phase", "reach", 0, 20),),
)


def dotted_picture():
    """Grey, with one coloured pixel at each of DOTS."""
    pixels = np.full((CAMERA.height, CAMERA.width, 3), 90, np.uint8)
    for name, (x, y) in DOTS.items():
        pixels[y, x] = COLOURS[name]
    imsave(png := io.BytesIO(), pixels, format="png")
    return png.getvalue()


def write_batch(store, name, data, filmed, pictured=False):
    """Two Dobot episodes, of which the first `filmed` have clips. Gives its folder and lengths."""
    source = LocalStore(data / "lerobot")
    recording = read_recording(source, "dobot-cr5-v2.1")
    items = []
    for number, episode in enumerate(islice(recording.episodes(), 2)):
        (ref,) = episode.videos.values()
        video = clip(source, ref, len(episode), recording.channels.fps) if number < filmed else None
        guess = GUESS if number == 0 else None
        context = (episode.id, "monday", episode.index, len(episode), MARKUP, None)
        items.append(Item(*context, guess, episode, video, opinions=number + 1))
    if pictured:
        items[0] = replace(items[0], picture=dotted_picture(), points=tuple(DOTS))
    folder = f"outbox/batches/{name}"
    for file, content in batch_files(name, items, [], TAXONOMY, recording.channels).items():
        store.put(f"{folder}/{file}", content)
    return folder, {item.episode: item.frames for item in items}
