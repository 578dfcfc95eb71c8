"""The candidate's action error on the holdout, against the incumbent's."""

from typing import NamedTuple

from robot_flywheel.charts.plot import Plot, Series
from robot_flywheel.evaluation.chunks import chunk_errors
from robot_flywheel.evaluation.holdout import ErrorDifference, ErrorDifferences, compare_errors
from robot_flywheel.gate.holdout import (
    ERROR_AXIS,
    errors_of,
    labelled_slices,
    load_holdout,
    mean_errors,
    replayable,
)
from robot_flywheel.schema import Frozen
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.policies import replaying

_MOST_DRAWN = 8


class HoldoutReport(Frozen):
    format_version: int = 1
    split_by: dict[str, int]
    """How the episodes were separated from training, and how many in each way."""
    errors: dict[str, float]
    against: str
    gaps: ErrorDifferences


class HoldoutCheck(NamedTuple):
    report: HoldoutReport
    episodes: int
    left_out: str
    """A sentence on any episodes that could not be replayed."""
    outputs: dict[str, bytes]
    over_a_second: dict[str, float]
    """Errors over whole chunks. They are reported, and judge nothing."""


def compare_on_holdout(context: Context) -> HoldoutCheck | None:
    """None if no held-out episode has a person's actions."""
    data, settings, incumbent = context.data, context.settings, context.cycle.incumbent
    if (loaded := load_holdout(context)) is None:
        return None
    holdout, mean_action = loaded

    with replaying(context, candidate=context.candidate, incumbent=incumbent) as replayer:
        holdout, left_out = replayable(holdout, replayer)
        errors = {
            "candidate": errors_of(replayer, "candidate", holdout),
            "mean_action": holdout.of_guesses([mean_action] * len(holdout.episodes)),
        }
        if incumbent:
            errors["incumbent"] = errors_of(replayer, "incumbent", holdout)
    means = mean_errors(errors) | {"repeat_last_action": float(holdout.error_of_repeating().mean())}
    against = incumbent or "always giving the mean action"
    gaps = compare_errors(
        errors["candidate"],
        errors["incumbent" if incumbent else "mean_action"],
        # Where an element is mostly noise, no policy beats its mean.
        settings.channels.action.names if incumbent else (),
        labelled_slices(data, holdout.episodes),
        settings.evaluation.holdout,
    )
    ways = data.catalogue.table["split_by"][[episode.id for episode in holdout.episodes]]
    report = HoldoutReport(
        split_by=ways.value_counts().to_dict(), errors=means, against=against, gaps=gaps
    )
    outputs = {"holdout.json": report.model_dump_json(indent=1).encode()}
    outputs |= _plots(report, context.candidate, incumbent or "mean action")
    release = data.release(context.candidate)
    # An encoder that is trained here did not make the recorded features.
    predicts = release.manifest.kind == "onnx" and not data.encoder
    chunks = chunk_errors(release.weights, holdout) if predicts else {}
    return HoldoutCheck(report, len(holdout.episodes), left_out, outputs, chunks)


def _plots(report: HoldoutReport, candidate: str, reference: str) -> dict[str, bytes]:
    def excess(gap: ErrorDifference) -> tuple[bool, bool, float]:
        return gap.worse, gap.p_value is not None, (gap.candidate or 0) - (gap.reference or 0)

    names = [name.replace("_", " ") for name in report.errors]
    bars = Series(name="error", x=names, y=list(report.errors.values()))
    plot = Plot(title="Action error on the real holdout", y_label=ERROR_AXIS, series=[bars])
    known = [gap for gap in report.gaps.parts if None not in (gap.candidate, gap.reference)]
    if not (shown := sorted(known, key=excess, reverse=True)[:_MOST_DRAWN]):
        return plot.as_output("holdout")
    names = [f"{gap.name} (n={gap.episodes})" for gap in shown]
    series = [
        Series(name=candidate, x=names, y=[gap.candidate for gap in shown]),
        Series(name=reference, x=names, y=[gap.reference for gap in shown]),
    ]
    parts = Plot(title=f"Where {candidate} compares worst", y_label=ERROR_AXIS, series=series)
    return plot.as_output("holdout") | parts.as_output("slices")
