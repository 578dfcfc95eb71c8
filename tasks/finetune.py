"""Training the candidate, on simulated and real frames together."""

from robot_flywheel.errors import Unsupported
from robot_flywheel.models.candidate import StoredCandidate, make_candidate
from robot_flywheel.models.process import LOG, log_file
from robot_flywheel.models.trainer import TrainingFailed
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.task import stage_task
from robot_flywheel.state.transitions import Result
from robot_flywheel.training_set.build import CALIBRATED, REAL, SIMULATED
from robot_flywheel.training_set.shortfall import DataMissing, NothingToTrainOn


@stage_task
def train_candidate(context: Context) -> Result:
    try:
        return _trained(make_candidate(context))
    except NothingToTrainOn as cause:
        return Result("skipped", str(cause), code="no data", ends="no data")
    except Unsupported as cause:
        return Result("skipped", str(cause), code="unsupported", ends="inconclusive")
    except DataMissing as cause:
        return Result(
            "failed",
            f"No candidate was trained. {cause}",
            code="data missing",
            details={"next": "The next cycle trains with the same labels."},
            ends="no data",
        )
    except TrainingFailed as failure:
        return Result(
            "failed",
            str(failure),
            code="training failed",
            action=f"See its log, {log_file(context.project)}." if LOG in failure.outputs else "",
            details={"next": "Production is unchanged."},
            outputs=failure.outputs,
            ends="rejected",
        )


def _trained(stored: StoredCandidate) -> Result:
    (release, trained, training_set), entry = stored.candidate, stored.entry
    frames = {name: int(stored.metrics[name] or 0) for name in training_set.parts()}
    simulated, share = (
        frames[SIMULATED] + frames[CALIBRATED],
        stored.metrics.get("realised_real_fraction"),
    )
    mixed = f", mixed {share:.0%} real" if simulated and share is not None else ""
    video = f", with video from {' and '.join(training_set.cameras)}" * bool(training_set.cameras)
    weighed = ""
    if corrected := stored.metrics.get("correction_share"):
        weighed = f"Corrections weigh {corrected:.0%} of what people drove."
    if explored := stored.metrics.get("improved_frames"):
        weighed += f" {explored:,.0f} frames have the offsets that exploration found best."
    return Result(
        "done",
        f"Trained {entry.version} on {frames[REAL]:,} real and "
        f"{simulated:,} simulated frames{mixed}{video}.",
        code="completed",
        warnings={"left_out": " ".join(training_set.notes)},
        details={"calibrated_simulator": stored.on_calibration, "corrections": weighed.strip()},
        metrics=stored.metrics,
        outputs=trained.outputs,
        files=release.files(with_checkpoint=False),
        release=entry,
        cycle={"candidate": entry.version},
    )
