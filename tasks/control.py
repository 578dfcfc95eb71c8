"""The fourth rung: the same training without this cycle's data, to see what the data did.

The control is thrown away afterwards. It is never a release, and chooses nothing.
"""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from typing import NamedTuple

from robot_flywheel.evaluation.holdout import Errors, Gaps, Holdout, gaps_between, shown_worse
from robot_flywheel.evaluation.offline_settings import HoldoutSettings
from robot_flywheel.models.export import is_finite, to_onnx
from robot_flywheel.project.holdings import Holdings
from robot_flywheel.project.plot import Plot, Series
from robot_flywheel.project.trainer import LOG
from robot_flywheel.project.transitions import Result
from robot_flywheel.robot.release import Lineage, Manifest, Release
from robot_flywheel.schema import Frozen
from robot_flywheel.store.objects import digest_of
from robot_flywheel.tasks.context import Context, stage_task
from robot_flywheel.tasks.holdout import (
    ERROR_AXIS,
    NO_HOLDOUT,
    errors_of,
    load_holdout,
    mean_errors,
    replayable,
    told,
)
from robot_flywheel.tasks.outside import mix_of, trained_outside
from robot_flywheel.tasks.plain_encoder import against_plain_encoder
from robot_flywheel.tasks.recipe import Given, Parent, Recipe, gather_control
from robot_flywheel.tasks.running import or_skipped, replaying

_NOTHING = "Without this cycle's data there is nothing to train on."
_SAME = "This cycle added no training data, so there is none to take away."
_CREDIT = {
    (True, True): "both",
    (True, False): "new data",
    (False, True): "more compute",
    (False, False): "neither",
}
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
    gaps: Gaps


class _Control(NamedTuple):
    release: Release
    frames: dict[str, int]
    digests: dict[str, str]


@stage_task
@or_skipped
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
    manifest, outside = (
        context.held.release(context.candidate).manifest,
        context.project.settings.outside,
    )
    if manifest.kind == "outside" and not (outside.control and outside.trainer):
        return Result("skipped", "A control runs the trainer again, and outside.control is off.")
    if not {"real_frames", "repaired_frames", "mix"} & manifest.lineage.digests.keys():
        return Result("skipped", f"{context.candidate} was not trained here on real frames.")
    if (loaded := load_holdout(context)) is None:
        return Result("skipped", NO_HOLDOUT)
    with replaying(context, candidate=context.candidate) as replayer:
        holdout, _ = replayable(loaded[0], replayer)
    if len(holdout.episodes) < 2:
        return Result("skipped", "The holdout has one episode, which can show nothing.")
    with ExitStack() as stack:
        if manifest.kind == "outside":
            control = _outside(context, manifest, stack)
        else:
            control = _built_in(context, manifest)
        return control if isinstance(control, Result) else _compared(context, control, holdout)


def _recipe(context: Context, lineage: Lineage) -> Recipe | None:
    parent = context.record.release(lineage.parent) if lineage.parent else None
    before = _before(context)
    return gather_control(
        context.settings,
        context.cycle.number,
        context.cell,
        Parent.load(context.project.objects, parent) if parent else None,
        before if "repaired_frames" in lineage.digests else before._replace(calibration=None),
    )


def _built_in(context: Context, manifest: Manifest) -> _Control | Result:
    lineage = manifest.lineage
    recipe = _recipe(context, lineage)
    if recipe is None:
        return Result("skipped", _NOTHING)
    if recipe.digests() == {k: v for k, v in lineage.digests.items() if k.endswith("_frames")}:
        return Result("skipped", _SAME)
    if not is_finite(network := recipe.train().network):
        return Result("skipped", "Training the control gave weights that are not numbers.")
    encoder = context.held.release(lineage.parent or context.candidate).encoder
    release = Release(manifest, to_onnx(network), encoder=encoder)
    return _Control(release, recipe.counts(), recipe.digests())


def _outside(context: Context, manifest: Manifest, stack: ExitStack) -> _Control | Result:
    """Its checkpoint lasts as long as `stack`."""
    mix = mix_of(context, _before(context))
    if not mix.segments:
        return Result("skipped", _NOTHING)
    digest = digest_of(mix.contents.model_dump_json().encode())
    if digest == manifest.lineage.digests["mix"]:
        return Result("skipped", _SAME)
    ran, release = stack.enter_context(trained_outside(context, mix, manifest.lineage))
    if release is None:
        summary = f"For the control, the trainer {ran.failure}"
        return Result("skipped", summary, outputs={LOG: ran.log.encode()})
    frames = {f"{world}_frames": mix.contents.frames(world) for world in ("real", "simulated")}
    return _Control(release, frames, {"mix": digest})


def _compared(context: Context, control: _Control, holdout: Holdout) -> Result:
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
    gaps = gaps_between(errors["candidate"], errors["control"], names, {}, rules)
    report = ControlReport(
        frames=control.frames,
        digests=control.digests,
        errors=mean_errors(errors),
        credit=_credit(errors, rules),
        gaps=gaps,
    )
    summary = f"On {len(holdout.episodes)} held-out episodes {context.candidate} " + told(
        gaps, "a control trained alike without this cycle's data"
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


def _before(context: Context) -> Given:
    """The data from before the cycle, less whatever has been withdrawn or held out since."""
    record, before = context.record, context.cycle.before
    then = Holdings(context.project, record.but(data=before.but(withdrawn=record.data.withdrawn)))
    now = context.held.catalogue.view("training", "validation")
    if context.cycle.incumbent and context.cell and context.cell.sight:
        now = now.through(
            context.held.release(context.cycle.incumbent).eyes(), context.project.store
        )
    earlier = replace(now, table=now.table[now.table.index.isin(then.catalogue.table.index)])
    cell, last = context.cell, context.cycle.number - 1
    return Given(earlier, then.consensus, then.calibration(cell.shape, last) if cell else None)


def _credit(errors: Mapping[str, Errors], rules: HoldoutSettings) -> str:
    if len(errors["control"].rms) < rules.min_slice_episodes:
        return "undecided"
    each = {name: by_element.overall for name, by_element in errors.items()}
    data = shown_worse(each["control"], each["candidate"], 0, rules.alpha)
    compute = "incumbent" in each and shown_worse(
        each["incumbent"], each["control"], 0, rules.alpha
    )
    return _CREDIT[data, compute]
