"""What a cycle's labels come to, once every follow-up is answered."""

from collections.abc import Sequence

from robot_flywheel.annotation.requests import QualityReport
from robot_flywheel.annotation.triage_pool import audit_figures
from robot_flywheel.catalogue.answers import first_unused_row
from robot_flywheel.catalogue.catalogue import SIMULATED
from robot_flywheel.catalogue.known_outcomes import doubted, vouched_for
from robot_flywheel.catalogue.project_data import HELD, HeldCorrections
from robot_flywheel.catalogue.splits import is_correction
from robot_flywheel.charts.plot import Plot, Series
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.figures import picks_of


def quality_metrics(context: Context, held_corrections: Sequence[str]) -> dict[str, float | None]:
    review = context.data.review
    return {
        **{f"agreement_{field}": alpha for field, alpha in review.agreement.items()},
        "pairs_agreeing_outcome": review.pairs_agreeing["outcome"],
        "held_labels": len(review.held),
        "held_corrections": len(held_corrections),
        "open_disputes": len(review.disputes),
        **audit_figures(context),
    }


def quality_outputs(context: Context, held_corrections: Sequence[str]) -> dict[str, bytes]:
    review = context.data.review
    checked = [one for one in review.annotators if one.accuracy is not None]
    report = QualityReport(
        agreement=review.agreement,
        pairs_agreeing=review.pairs_agreeing,
        annotators=review.annotators,
        problems=review.problems,
    )
    bars = Series(
        name="accuracy", x=[one.name for one in checked], y=[one.accuracy for one in checked]
    )
    plot = Plot(title="Annotators, on gold and overlap", y_label="Accuracy", series=[bars])
    return {
        "quality.json": report.model_dump_json(indent=1).encode(),
        HELD: HeldCorrections(episodes=held_corrections).model_dump_json().encode(),
        **(plot.as_output("annotators") if checked else {}),
    }


def nothing_to_learn(context: Context) -> bool:
    cycle, data, picks = context.cycle, context.data, picks_of(context)
    labels = vouched_for(data) | data.consensus
    outcomes = {labels[pick.episode].outcome for pick in picks if pick.episode in labels}
    new = data.catalogue.table.iloc[first_unused_row(context.record) :]
    return bool(
        cycle.incumbent
        and outcomes == {"success"}
        and not cycle.stages["triage"].metrics.get("known_failures")
        and not (is_correction(new) | new["purpose"].isin(("demonstration", SIMULATED))).any()
    )


def doubts(context: Context) -> str:
    return " ".join(
        f"The audit contradicts {found.wrong} of {found.audited} {claim}, so those are no longer "
        "trusted, and later batches will ask for their labels."
        for claim, found in doubted(context.data).items()
    )
