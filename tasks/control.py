"""The fourth check: the same training without this cycle's data, to see what the data did.

The control is thrown away afterwards. It is never a release, and chooses nothing.
"""

from dataclasses import replace

from robot_flywheel.charts.plot import Plot, Series
from robot_flywheel.errors import Unsupported
from robot_flywheel.evaluation.holdout import (
    ErrorDifferences,
    Holdout,
    compare_errors,
)
from robot_flywheel.gate.control import credit_for, repeatable_trainer, train_control
from robot_flywheel.gate.encoder_control import against_plain_encoder
from robot_flywheel.gate.holdout import (
    ERROR_AXIS,
    NO_HOLDOUT,
    describe_errors,
    errors_of,
    load_holdout,
    mean_errors,
    replayable,
)
from robot_flywheel.models.release import Candidate, workspace
from robot_flywheel.models.trainer import TrainingFailed
from robot_flywheel.robot.release import Release
from robot_flywheel.schema import Frozen
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.policies import replaying
from robot_flywheel.stage.task import stage_task
from robot_flywheel.state.transitions import Result

_SAID = {
    "both": "The gain is owed to the new data and to more compute.",
    "new data": "The gain is owed to the new data.",
    "more compute": "More compute brings a gain, and the new data is not shown to add to it.",
    "neither": "These episodes show no sure gain from the new data or from more compute.",
    "undecided": "These episodes are too few to say what a gain is owed to.",
}


class ControlReport(Frozen):
    format_version: int = 1
    frames: dict[str, int]
    """What the control was trained on, as is `digests`."""
    digests: dict[str, str]
    errors: dict[str, float]
    credit: str
    gaps: ErrorDifferences


@stage_task
def check_against_control(context: Context) -> Result:
    if not context.settings.evaluation.control.enabled:
        return Result("skipped", "evaluation.control.enabled is off.")
    if (seeing := against_plain_encoder(context)) is None:
        return _without_new_data(context)
    if seeing.ends:
        return seeing
    acting = _without_new_data(context)
    return replace(
        acting,
        status=seeing.status if acting.status == "skipped" else acting.status,
        summary=f"{acting.summary} {seeing.summary}",
        metrics={**acting.metrics, **seeing.metrics},
    )


def _without_new_data(context: Context) -> Result:
    try:
        repeatable_trainer(context)
        if (loaded := load_holdout(context)) is None:
            return Result("skipped", NO_HOLDOUT)
        with replaying(context, candidate=context.candidate) as replayer:
            holdout, _ = replayable(loaded[0], replayer)
        if len(holdout.episodes) < 2:
            return Result("skipped", "The holdout has one episode, which can show nothing.")
        with workspace(context) as folder:
            return _compared(context, train_control(context, folder), holdout)
    except Unsupported as cause:  # the encoder's own control still counts
        return Result("skipped", str(cause))
    except TrainingFailed as failure:
        return Result("skipped", f"The control was not trained. {failure}", outputs=failure.outputs)


def _compared(context: Context, control: Candidate, holdout: Holdout) -> Result:
    gate, incumbent = context.settings.evaluation, context.cycle.incumbent
    releases: dict[str, str | Release | None] = {
        "candidate": context.candidate,
        "control": control.release,
        "incumbent": incumbent,
    }
    with replaying(context, **releases) as replayer:
        holdout, _ = replayable(holdout, replayer)
        errors = {name: errors_of(replayer, name, holdout) for name, one in releases.items() if one}
    names, rules = (
        context.settings.channels.action.names,
        gate.holdout.but(margin=gate.control.margin),
    )
    gaps = compare_errors(errors["candidate"], errors["control"], names, {}, rules)
    report = ControlReport(
        frames={name: part.frames for name, part in control.training_set.parts().items()},
        digests=control.training_set.digests(),
        errors=mean_errors(errors),
        credit=credit_for(errors, rules),
        gaps=gaps,
    )
    summary = (
        f"On {len(holdout.episodes)} held-out episodes {context.candidate} "
        + describe_errors(gaps, "a control trained alike without this cycle's data")
    )
    if "incumbent" in report.errors:
        summary += f" {incumbent} scores {report.errors['incumbent']:.3f}."
    harm = "The new data made the policy worse: check its corrections and labels."
    bars = Series(name="error", x=list(report.errors), y=list(report.errors.values()))
    plot = Plot(title="With and without this cycle's data", y_label=ERROR_AXIS, series=[bars])
    return Result(
        "failed" if gaps.worse else "done",
        f"{summary} {harm if gaps.worse else _SAID[report.credit]}",
        metrics={
            "episodes": len(holdout.episodes),
            **{f"{name}_error": mean for name, mean in report.errors.items()},
            **report.frames,
        },
        outputs={"control.json": report.model_dump_json(indent=1).encode()}
        | plot.as_output("control"),
        ends="rejected" if gaps.worse else None,
    )
