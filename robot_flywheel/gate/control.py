"""The control: the candidate's training again, without this cycle's data."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from robot_flywheel.charts.plot import Plot, Series
from robot_flywheel.errors import Unsupported
from robot_flywheel.evaluation.holdout import (
    ErrorDifferences,
    Errors,
    Holdout,
    compare_errors,
    shown_worse,
)
from robot_flywheel.evaluation.offline_settings import HoldoutSettings
from robot_flywheel.gate.holdout import ERROR_AXIS, errors_of, mean_errors, replayable
from robot_flywheel.models.release import Candidate, train_release
from robot_flywheel.models.trainer import Trainer, open_trainer
from robot_flywheel.robot.release import Release
from robot_flywheel.schema import Frozen
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.policies import replaying
from robot_flywheel.training_set.build import CALIBRATED, REAL, SIMULATED, build_training_set
from robot_flywheel.training_set.data import TrainingData
from robot_flywheel.training_set.samples import Samples
from robot_flywheel.training_set.shortfall import DataMissing, NothingToTrainOn

_CREDIT = {
    (True, True): "both",
    (True, False): "new data",
    (False, True): "more compute",
    (False, False): "neither",
}


class ControlReport(Frozen):
    format_version: int = 1
    frames: dict[str, int]
    """What the control was trained on, as is `digests`."""
    digests: dict[str, str]
    errors: dict[str, float]
    credit: str
    gaps: ErrorDifferences

    def outputs(self) -> dict[str, bytes]:
        bars = Series(name="error", x=list(self.errors), y=list(self.errors.values()))
        plot = Plot(title="With and without this cycle's data", y_label=ERROR_AXIS, series=[bars])
        return {"control.json": self.model_dump_json(indent=1).encode()} | plot.as_output("control")


def compare_with_control(
    context: Context, control: Candidate, holdout: Holdout
) -> tuple[ControlReport, int]:
    """With the number of episodes that every release could be replayed on."""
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
    return report, len(holdout.episodes)


def train_control(context: Context, folder: Path) -> Candidate:
    """`folder` is a `workspace`. Raises `Unsupported` if there is no control to train."""
    settings, number = context.settings, context.cycle.number
    manifest = context.data.release(context.candidate).manifest
    parent, digests = manifest.lineage.parent, manifest.lineage.digests
    trainer, start = repeatable_trainer(context), context.data.release(parent) if parent else None
    before = TrainingData.before_cycle(context)
    before = before if CALIBRATED in digests else before._replace(calibration=None)
    try:
        training_set = build_training_set(
            settings, number, before, context.simulator, start, context.carried
        )
        training_set = trainer.select(training_set, start)
        if REAL in digests and SIMULATED not in digests:  # as when an external policy has explored
            training_set = replace(training_set, simulated=Samples())
        if not any(training_set.parts().values()):
            raise NothingToTrainOn
        if all(
            training_set.digests().get(part) == digests.get(part) for part in training_set.parts()
        ):
            raise Unsupported("This cycle added no training data, so there is none to take away.")
        encoder = context.data.release(parent or context.candidate).encoder
        return train_release(context, trainer, training_set, start, encoder, folder)
    except (NothingToTrainOn, DataMissing):
        raise Unsupported("Without this cycle's data there is nothing to train on.") from None


def repeatable_trainer(context: Context) -> Trainer:
    """The one that made the candidate from the site's data; or `Unsupported`."""
    manifest = context.data.release(context.candidate).manifest
    trainer = open_trainer(context.project, context.record, context.settings, context.cycle.number)
    if trainer.makes != manifest.kind:
        raise Unsupported(f"The trainer has changed since it made {context.candidate}.")
    trainer.check_repeatable()
    if not {REAL, CALIBRATED, "mix"} & manifest.lineage.digests.keys():
        raise Unsupported(f"{context.candidate} was not trained here on real frames.")
    return trainer


def credit_for(errors: Mapping[str, Errors], rules: HoldoutSettings) -> str:
    if len(errors["control"].rms) < rules.min_slice_episodes:
        return "undecided"
    each = {name: by_element.overall for name, by_element in errors.items()}
    data = shown_worse(each["control"], each["candidate"], 0, rules.alpha)
    compute = "incumbent" in each and shown_worse(
        each["incumbent"], each["control"], 0, rules.alpha
    )
    return _CREDIT[data, compute]
