"""What pretraining, the perceive stage and the control share of training an encoder."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from robot_flywheel.catalogue.project_data import ENCODER_CHECKPOINT
from robot_flywheel.charts.contact_sheet import contact_sheet
from robot_flywheel.episodes.episode import Floats, Pictures, Split
from robot_flywheel.episodes.video import first_pictures
from robot_flywheel.models.encoders.keypoints import (
    Encoder,
    encoder_from_checkpoint,
    encoder_to_checkpoint,
    encoder_to_onnx,
)
from robot_flywheel.models.encoders.train import (
    LabelledImages,
    fit_geometry,
    train_encoder,
    untrained_encoder,
)
from robot_flywheel.robot.release import ENCODER
from robot_flywheel.sim.cell import Cell
from robot_flywheel.sim.optics import Mount, Shots
from robot_flywheel.stage.context import Context
from robot_flywheel.vision.augment import augment_marked
from robot_flywheel.vision.generate import Generated, ImageGenerator, generate
from robot_flywheel.vision.settings import VisionSettings
from robot_flywheel.vision.translate import FEWEST_FRAMES, Look, learn_look

SHEET = "contact-sheet.png"
_FITTED_ON = 750
_SHOWN = 8


class Annotated(NamedTuple):
    """First frames of real episodes, with whatever people marked in them. The rest is NaN."""

    episodes: list[str]
    marked: LabelledImages
    landmarks: Floats
    """(N, M, 2)."""


def site_pictures(context: Context, episodes: Iterable[str]) -> tuple[list[str], Pictures]:
    """Those of the episodes that have a picture, and the first of each."""
    names, camera = list(episodes), context.settings.channels.first_camera
    assert camera
    loaded = context.data.catalogue.episodes(names)
    pictures, rows = first_pictures(context.project.store, loaded, camera)
    return [names[row] for row in rows], pictures


def annotated(context: Context, cell: Cell, *splits: Split) -> Annotated:
    assert cell.sight and cell.channels.first_camera
    labels, own = context.data.consensus, set(cell.sight.keypoints)
    names, pictures = site_pictures(
        context,
        (
            name
            for name in context.data.catalogue.view(*splits).table.index
            if name in labels and own & labels[name].keypoints.keys() and not labels[name].exclude
        ),
    )

    def marks(points: list[str]) -> Floats:
        found = [[labels[n].keypoints.get(point, (np.nan,) * 2) for point in points] for n in names]
        return np.reshape(found, (len(names), len(points), 2))

    elements = cell.channels.observations[cell.channels.first_camera.feeds].names
    unknown = np.full((len(names), len(elements)), np.nan)
    marked = LabelledImages(pictures, marks(list(cell.sight.keypoints)), unknown)
    return Annotated(names, marked, marks(list(cell.sight.landmarks)))


def learn(
    start: Encoder,
    rendered: LabelledImages,
    real: LabelledImages | None,
    settings: VisionSettings,
    seed: int,
) -> Encoder:
    count = round(settings.real_fraction * settings.batch_size) if real else 0
    sources = [(rendered, settings.batch_size - count), *([(real, count)] if real else [])]
    return train_encoder(start, sources, settings.steps, seed)


def fit_to_cameras(encoder: Encoder, studio: ImageGenerator, seed: int) -> None:
    """On pictures that are not augmented, since it is their geometry that is wanted."""
    rng, simulated = (
        np.random.default_rng(seed),
        LabelledImages.of(ImageGenerator(studio.cell).rendered(_FITTED_ON, seed)),
    )
    site = (studio.as_at_the_site(shots, rng) for shots in studio.rendered(_FITTED_ON, seed))
    fit_geometry(
        encoder, LabelledImages.of(site) if studio.mount or studio.look else simulated, simulated
    )


def first_encoder(context: Context, cell: Cell) -> dict[str, bytes]:
    """A stage's outputs."""
    assert cell.sight
    settings, seed, studio = context.settings.vision, context.seed("encoder"), ImageGenerator(cell)
    # Nothing is known of the site yet, so the pictures vary as much as they can.
    made = generate(studio, settings.first_pictures, settings.but(augmentation=1), seed)
    start = untrained_encoder(cell.channels, cell.sight.mirror, seed)
    longer = settings.but(steps=settings.first_steps)
    encoder = learn(start, LabelledImages.of(made.batches), None, longer, seed)
    fit_to_cameras(encoder, studio, seed + 1)
    return outputs_of(encoder, studio, made, None)


def outputs_of(
    encoder: Encoder, studio: ImageGenerator, made: Generated, real: LabelledImages | None
) -> dict[str, bytes]:
    def row(shots: Shots) -> tuple:
        return shots.pictures, shots.keypoints, shots.mask

    assert studio.cell.sight
    plain = next(studio.rendered(_SHOWN, "sheet"))
    rows = {"Rendered": row(plain), "Augmented": row(made.batches[0])}
    if studio.look:
        rows["Translated"] = row(studio.as_at_the_site(plain, np.random.default_rng(0)))
    if real:
        rows["At the site, as marked"] = real.pictures[-_SHOWN:], real.keypoints[-_SHOWN:], None
    return {
        ENCODER: encoder_to_onnx(encoder),
        ENCODER_CHECKPOINT: encoder_to_checkpoint(encoder),
        SHEET: contact_sheet(rows, studio.cell.sight.keypoints),
    }


def parent_encoder(context: Context) -> Encoder | None:
    incumbent = context.cycle.incumbent
    digest = incumbent and context.record.release(incumbent).encoder_checkpoint
    objects, channels = context.project.objects, context.settings.channels
    return encoder_from_checkpoint(objects.get(digest), channels) if digest else None


_LOOKED_AT, _MARKED_COPIES = 250, 1500


def site_look(context: Context, cell: Cell, mount: Mount | None) -> Look | None:
    """From the cycle's frames, labelled or not."""
    table = context.data.catalogue.view("training").table
    recent = table.index.intersection(context.data.catalogue.table.index[context.cycle.rows[0] :])
    _, pictures = site_pictures(context, recent[:: len(recent) // _LOOKED_AT + 1])
    if len(pictures) < FEWEST_FRAMES:
        return None
    seed = context.seed("look")
    return learn_look(
        pictures, next(ImageGenerator(cell, mount).rendered(_LOOKED_AT, seed)).pictures, seed
    )


def augmented(marked: LabelledImages, cell: Cell, seed: int) -> LabelledImages:
    assert cell.sight
    count, rng = len(marked.pictures), np.random.default_rng(seed)
    rows = np.arange(max(_MARKED_COPIES, count)) % count
    varied = augment_marked(marked.pictures[rows], marked.keypoints[rows], rng, cell.sight.mirror)
    return LabelledImages(*varied, marked.elements[rows])
