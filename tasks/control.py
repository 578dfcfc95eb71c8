"""The fourth rung: the same training without this cycle's data, to see what the data did.

The control is thrown away afterwards. It is never a release, and chooses nothing.
"""

from collections.abc import Mapping
from dataclasses import replace

from robot_flywheel.evaluation.holdout import Errors, Gaps, gaps_between, shown_worse
from robot_flywheel.evaluation.offline_settings import HoldoutSettings
from robot_flywheel.models.export import is_finite, to_onnx
from robot_flywheel.models.train import train
from robot_flywheel.project.holdings import Holdings
from robot_flywheel.project.plot import Plot, Series
from robot_flywheel.project.transitions import Result
from robot_flywheel.robot.release import Lineage
from robot_flywheel.robot.runtime import OnnxPolicy
from robot_flywheel.schema import Frozen
from robot_flywheel.tasks.context import Context, stage_task
from robot_flywheel.tasks.holdout import ERROR_AXIS, NO_HOLDOUT, load_holdout, mean_errors, told
from robot_flywheel.tasks.recipe import Parent, Recipe, gather_control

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


@stage_task
def check_against_control(context: Context) -> Result:
    gate, held, incumbent = context.settings.evaluation, context.held, context.cycle.incumbent
    if not gate.control.enabled:
        return Result("skipped", "evaluation.control.enabled is off.")
    candidate = held.release(context.candidate)
    lineage = candidate.manifest.lineage
    if "real_frames" not in lineage.digests:
        return Result("skipped", f"{context.candidate} was not trained here on real frames.")
    if (loaded := load_holdout(context)) is None:
        return Result("skipped", NO_HOLDOUT)
    if len((holdout := loaded[0]).episodes) < 2:
        return Result("skipped", "The holdout has one episode, which can show nothing.")
    if (recipe := _recipe(context, lineage)) is None:
        return Result("skipped", "Without this cycle's data there is nothing to train on.")
    if recipe.digests().get("real_frames") == lineage.digests["real_frames"]:
        return Result(
            "skipped", "This cycle added no training data, so there is none to take away."
        )
    if not is_finite(network := train(*recipe).network):
        return Result("skipped", "Training the control gave weights that are not numbers.")

    policies = {"candidate": candidate.policy(), "control": OnnxPolicy(to_onnx(network))}
    if incumbent:
        policies["incumbent"] = held.release(incumbent).policy()
    errors = {name: holdout.by_element(policy) for name, policy in policies.items()}
    names, rules = (
        context.settings.channels.action.names,
        gate.holdout.but(margin=gate.control.margin),
    )
    gaps = gaps_between(errors["candidate"], errors["control"], names, {}, rules)
    report = ControlReport(
        frames=recipe.counts(),
        digests=recipe.digests(),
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


def _recipe(context: Context, lineage: Lineage) -> Recipe | None:
    """The data from before the cycle, less whatever has been withdrawn or held out since."""
    record, before = context.record, context.cycle.before
    then = Holdings(context.project, record.but(data=before.but(withdrawn=record.data.withdrawn)))
    now = context.held.catalogue.view("training", "validation")
    earlier = replace(now, table=now.table[now.table.index.isin(then.catalogue.table.index)])
    parent = lineage.parent
    return gather_control(
        context.settings,
        context.cycle.number,
        context.cell,
        Parent.load(context.project.objects, record.release(parent)) if parent else None,
        earlier,
        then.consensus,
        lineage.digests.get("simulated_frames"),
    )


def _credit(errors: Mapping[str, Errors], rules: HoldoutSettings) -> str:
    if len(errors["control"].rms) < rules.min_slice_episodes:
        return "undecided"
    each = {name: by_element.overall for name, by_element in errors.items()}
    data = shown_worse(each["control"], each["candidate"], 0, rules.alpha)
    compute = "incumbent" in each and shown_worse(
        each["incumbent"], each["control"], 0, rules.alpha
    )
    return _CREDIT[data, compute]
