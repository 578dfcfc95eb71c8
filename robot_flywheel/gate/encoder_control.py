"""The control check's second baseline: an encoder trained alike, with no generated pictures."""

import numpy as np

from robot_flywheel.catalogue.project_data import ENCODER_CHECKPOINT
from robot_flywheel.evaluation.holdout import shown_worse
from robot_flywheel.models.encoders.cycle import annotated, learn, parent_encoder
from robot_flywheel.models.encoders.keypoints import encoder_from_checkpoint
from robot_flywheel.models.encoders.train import LabelledImages, keypoint_errors
from robot_flywheel.stage.context import Context
from robot_flywheel.state.transitions import Result
from robot_flywheel.vision.generate import ImageGenerator

_FEWEST = 5


def against_plain_encoder(context: Context) -> Result | None:
    """None if the cycle trained no encoder.

    The baseline has the same start, steps, renders and marked frames. None of its pictures is
    augmented or translated. Validation frames judge too, since they choose nothing here.
    """
    trained = context.output("perceive", ENCODER_CHECKPOINT)
    if not (trained and (start := parent_encoder(context))):
        return None
    cell = context.required_simulator().renderer()
    checks = annotated(context, cell, "validation", "holdout")
    if len(checks.episodes) < _FEWEST:
        summary = f"Checking the encoder needs {_FEWEST} held-out frames with keypoints."
        return Result("skipped", summary, code="no data")
    settings, seed = context.settings.vision, context.seed("encoder")
    rendered, marks = (
        LabelledImages.of(ImageGenerator(cell).rendered(settings.pictures, seed)),
        annotated(context, cell, "training"),
    )
    baseline = learn(start, rendered, marks.marked if marks.episodes else None, settings, seed)
    own, plain = (
        keypoint_errors(one, checks.marked)
        for one in (encoder_from_checkpoint(trained, cell.channels), baseline)
    )
    gate = context.settings.evaluation
    worse = shown_worse(own, plain, gate.control.margin, gate.holdout.alpha)
    ours, theirs = np.median([own, plain], axis=1)
    summary = (
        f"On {len(own)} held-out frames its encoder is {ours:.2f} px from the marks, "
        f"against {theirs:.2f} for one trained as long with no generated pictures."
    )
    harm = "They made it worse: look at the contact sheet, and at the settings under vision."
    return Result(
        "failed" if worse else "done",
        summary,
        {"keypoint_error_px": ours, "plain_keypoint_error_px": theirs},
        code="worse" if worse else "passed",
        action=harm if worse else "",
        ends="rejected" if worse else None,
    )
