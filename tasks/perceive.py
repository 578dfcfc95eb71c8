"""The site's frames calibrate the camera and fine-tune the encoder, which is then frozen."""

from robot_flywheel.models.encoders.adapt import adapt
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.task import stage_task
from robot_flywheel.state.transitions import Result
from robot_flywheel.vision.camera_fit import CameraFit
from robot_flywheel.vision.drift import LabelDrift


@stage_task
def adapt_encoder(context: Context) -> Result:
    try:
        adapted = adapt(context)
    except LabelDrift as drift:
        return Result("failed", f"{drift} The encoder is unchanged.", code="label drift")
    if adapted is None:
        return Result("skipped", "The project has no encoder to train.", code="not needed")
    fit, checked, metrics, outputs = adapted
    summary = f"Trained the encoder on {metrics['marked_frames']} marked frames."
    if checked:
        summary += (
            f" Its error on {checked} validation frames is {metrics['keypoint_error_px']:.2f} px, "
            f"against {metrics['incumbent_keypoint_error_px']:.2f} before."
        )
    details = {"camera": _describe(fit)}
    return Result("done", summary, metrics, outputs, code="completed", details=details)


def _describe(fit: CameraFit) -> str:
    if not fit.frames:
        return "No landmark is marked, so the camera is taken to be where it was designed."
    verdict = "is adopted" if fit.adopted else "is not adopted"
    return (
        f"The camera's fit to {fit.frames} frames {verdict}: it misses landmarks by "
        f"{fit.error_px:.2f} px, and the design by {fit.nominal_error_px:.2f}."
    )
