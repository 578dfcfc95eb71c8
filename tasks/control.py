"""The fourth check: the same training without this cycle's data, to see what the data did.

The control is thrown away afterwards. It is never a release, and chooses nothing.
"""

from robot_flywheel.errors import Unsupported
from robot_flywheel.gate.control import (
    ControlReport,
    compare_with_control,
    repeatable_trainer,
    train_control,
)
from robot_flywheel.gate.encoder_control import against_plain_encoder
from robot_flywheel.gate.holdout import errors_result, load_holdout, no_holdout, replayable
from robot_flywheel.models.release import workspace
from robot_flywheel.models.trainer import TrainingFailed
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.policies import replaying
from robot_flywheel.stage.task import stage_task
from robot_flywheel.state.transitions import Result

_CREDIT = {
    "both": "The gain comes from both the new data and more training.",
    "new data": "The gain comes from the new data.",
    "more compute": "More training brings a gain, and the new data is not shown to add to it.",
    "neither": "Neither the new data nor more training is shown to bring a gain.",
    "undecided": "There are too few episodes to say where a gain comes from.",
}
_HARM = "The new data made it worse: check the corrections and labels."


@stage_task
def check_against_control(context: Context) -> Result:
    if not context.settings.evaluation.control.enabled:
        return Result("skipped", "evaluation.control.enabled is off.", code="disabled")
    if (encoder := against_plain_encoder(context)) is None:
        return _without_new_data(context)
    if encoder.ends:
        return encoder
    policy = _without_new_data(context)
    if policy.status == "skipped" and encoder.status != "skipped":
        return encoder.including("policy", policy)
    return policy.including("encoder", encoder)


def _without_new_data(context: Context) -> Result:
    try:
        repeatable_trainer(context)
        if (loaded := load_holdout(context)) is None:
            return no_holdout(context)
        with replaying(context, candidate=context.candidate) as replayer:
            holdout, _ = replayable(loaded[0], replayer)
        if len(holdout.episodes) < 2:
            return Result("skipped", "One held-out episode is too few to compare.", code="no data")
        with workspace(context) as folder:
            control = train_control(context, folder)
            return _result(context, *compare_with_control(context, control, holdout))
    except Unsupported as cause:  # the encoder's own control still counts
        return Result("skipped", str(cause), code="unsupported")
    except TrainingFailed as failure:
        summary = f"The control was not trained. {failure}"
        return Result("skipped", summary, code="training failed", outputs=failure.outputs)


def _result(context: Context, report: ControlReport, episodes: int) -> Result:
    against, harmed = "a control trained without the new data", report.gaps.worse
    result = errors_result(context.candidate, episodes, report.gaps, against)
    details = {"credit": "" if harmed else _CREDIT[report.credit]}
    if (error := report.errors.get("incumbent")) is not None:
        details["incumbent"] = f"{context.cycle.incumbent} has an error of {error:.3f}."
    return result.but(action=_HARM if harmed else "").adding(
        details=details,
        metrics={f"{name}_error": mean for name, mean in report.errors.items()} | report.frames,
        outputs=report.outputs(),
    )
