"""The site's frames calibrate the camera and fine-tune the encoder, which is then frozen."""

import numpy as np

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
from robot_flywheel.stage.task import stage_task
from robot_flywheel.state.transitions import Result
from robot_flywheel.vision.camera_fit import CameraFit, fit_unless_moved
from robot_flywheel.vision.drift import LabelDrift
from robot_flywheel.vision.generate import ImageGenerator, generate

CAMERA = "camera.json"


@stage_task
def adapt_encoder(context: Context) -> Result:
    if (start := parent_encoder(context)) is None:
        return Result("skipped", "The project has no encoder that it trains.")
    cell = context.required_simulator().renderer()
    assert cell.sight
    settings, seed = context.settings.vision, context.seed("encoder")
    marks, camera = annotated(context, cell, "training"), start.camera
    cycles = context.data.catalogue.table["cycle"][marks.episodes].to_numpy()
    points, size = np.array(list(cell.sight.landmarks.values())), (camera.height, camera.width)
    fit = fit_unless_moved(cell.sight.mount, points, marks.landmarks, cycles, *size)
    mount = fit.mount if fit.adopted else None
    studio = ImageGenerator(
        cell, mount, site_look(context, cell, mount) if settings.translated_share else None
    )
    if not (marks.episodes or studio.look):
        return Result("skipped", f"No training episode has video from {camera.key}.")
    try:
        made = generate(studio, settings.pictures, settings, seed)
    except LabelDrift as drift:
        return Result("failed", f"{drift} The encoder stays as it was.")
    real = marks.marked if marks.episodes else None
    varied = augmented(real, cell, seed) if real and settings.augmentation else real
    encoder = learn(start, LabelledImages.of(made.batches), varied, settings, seed)
    fit_to_cameras(encoder, studio, seed + 1)

    metrics: dict[str, float] = {
        "marked_frames": len(marks.episodes),
        "rejected_batches": made.rejected,
    }
    summary = f"{_told(fit)} The encoder learned from {len(marks.episodes)} marked frames."
    if fit.frames:
        metrics |= {"landmark_error_px": fit.error_px, "nominal_error_px": fit.nominal_error_px}
    if (checks := annotated(context, cell, "validation")).episodes:
        new, old = np.median([keypoint_errors(one, checks.marked) for one in (encoder, start)], 1)
        metrics |= {"keypoint_error_px": new, "incumbent_keypoint_error_px": old}
        summary += (
            f" On {len(checks.episodes)} validation frames it is {new:.2f} px from people's marks, "
            f"against {old:.2f} before."
        )
    stored = {CAMERA: fit.model_dump_json(indent=1).encode()}
    return Result("done", summary, metrics, outputs_of(encoder, studio, made, real) | stored)


def _told(fit: CameraFit) -> str:
    if not fit.frames:
        return "No landmark is marked, so the camera is taken to be where it was designed."
    verdict = "is adopted" if fit.adopted else "is not adopted"
    return (
        f"The camera's fit to {fit.frames} frames {verdict}: it misses landmarks by "
        f"{fit.error_px:.2f} px, and the design by {fit.nominal_error_px:.2f}."
    )
