"""Fitting the camera to the site's frames, and fine-tuning the encoder on them."""

from typing import NamedTuple

import numpy as np

from robot_flywheel.errors import Unsupported
from robot_flywheel.models.encoders.cycle import (
    annotated,
    augmented,
    fit_to_cameras,
    learn,
    outputs_of,
    parent_encoder,
    site_look,
)
from robot_flywheel.models.encoders.train import LabelledImages, keypoint_errors
from robot_flywheel.stage.context import Context
from robot_flywheel.vision.camera_fit import CameraFit, fit_unless_moved
from robot_flywheel.vision.generate import ImageGenerator, generate

CAMERA = "camera.json"


class Adapted(NamedTuple):
    fit: CameraFit
    validation_frames: int
    metrics: dict[str, float]
    outputs: dict[str, bytes]


def adapt(context: Context) -> Adapted | None:
    """None if the project trains no encoder. Raises `LabelDrift` or `Unsupported`."""
    if (start := parent_encoder(context)) is None:
        return None
    cell = context.required_simulator().renderer()
    assert cell.sight
    settings, seed = context.settings.vision, context.seed("encoder")
    marks, camera = annotated(context, cell, "training"), start.camera
    cycles = context.data.catalogue.table["cycle"][marks.episodes].to_numpy()
    points, size = np.array(list(cell.sight.landmarks.values())), (camera.height, camera.width)
    fit = fit_unless_moved(cell.sight.mount, points, marks.landmarks, cycles, *size)
    mount = fit.mount if fit.adopted else None
    generator = ImageGenerator(
        cell, mount, site_look(context, cell, mount) if settings.translated_share else None
    )
    if not (marks.episodes or generator.look):
        raise Unsupported(f"No training episode has video from {camera.key}.")
    made = generate(generator, settings.pictures, settings, seed)
    real = marks.marked if marks.episodes else None
    varied = augmented(real, cell, seed) if real and settings.augmentation else real
    encoder = learn(start, LabelledImages.of(made.batches), varied, settings, seed)
    fit_to_cameras(encoder, generator, seed + 1)

    metrics: dict[str, float] = {
        "marked_frames": len(marks.episodes),
        "rejected_batches": made.rejected,
    }
    if fit.frames:
        metrics |= {"landmark_error_px": fit.error_px, "nominal_error_px": fit.nominal_error_px}
    if (checks := annotated(context, cell, "validation")).episodes:
        new, old = np.median([keypoint_errors(one, checks.marked) for one in (encoder, start)], 1)
        metrics |= {"keypoint_error_px": new, "incumbent_keypoint_error_px": old}
    outputs = outputs_of(encoder, generator, made, real)
    outputs[CAMERA] = fit.model_dump_json(indent=1).encode()
    return Adapted(fit, len(checks.episodes), metrics, outputs)
