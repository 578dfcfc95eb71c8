"""Deciding which labels and corrections can be trusted, asking people where there is doubt."""

from collections.abc import Sequence

from robot_flywheel.annotation.batch_files import Ask, batch_for
from robot_flywheel.annotation.followups import for_adjudication, for_gold, for_recalibration
from robot_flywheel.annotation.operators import biased_corrections
from robot_flywheel.annotation.requests import LabelRequest, LabelRequests, QualityReport
from robot_flywheel.annotation.triage_pool import audit_figures
from robot_flywheel.catalogue.project_data import HELD, HeldCorrections
from robot_flywheel.charts.plot import Plot, Series
from robot_flywheel.labels.quality.checks import ADJUDICATION, RECALIBRATION
from robot_flywheel.schema import parse_json
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.figures import headline, picks_of
from robot_flywheel.stage.task import stage_task
from robot_flywheel.state.transitions import Result
from robot_flywheel.store import folders

_ASKED = "asked.json"


@stage_task
def check_quality(context: Context) -> Result:
    data, review = context.data, context.data.review
    asked = parse_json(LabelRequests, context.output("quality", _ASKED) or b"{}", _ASKED)
    if asked.requests and not (context.overdue or asked.requests[-1].is_answered(data.history)):
        last = context.cycle.stages["quality"]
        return Result("waiting", last.summary, wait=last.wait)

    sent, experts = {one.batch for one in asked.requests}, context.project.settings.labels.experts
    for purpose, choose in (("gold", for_gold), (ADJUDICATION, for_adjudication)):
        if (name := f"{context.name}-{purpose}") not in sent and (asks := choose(context)):
            summary = f"The batch {name} is for an expert, under the name {' or '.join(experts)}."
            return _ask(context, asked, name, asks, experts, summary)
    # Someone who was paused and has labelled nothing since is no reason to stop again.
    picked = {pick.episode for pick in picks_of(context)}
    active = {label.annotator for label in data.labels if label.episode in picked}
    paused = {one.name for one in review.annotators if one.status == "paused"} & active
    name = f"{context.name}-{RECALIBRATION}"
    if paused and name not in sent and (asks := for_recalibration(context, paused)):
        people = sorted(paused)
        summary = f"{' '.join(review.problems)} The batch {name} is for {' and '.join(people)}."
        return _ask(context, asked, name, asks, people, summary)
    return _verdict(context)


def _ask(
    context: Context,
    asked: LabelRequests,
    name: str,
    asks: list[Ask],
    people: Sequence[str],
    summary: str,
) -> Result:
    episodes = tuple(ask.episode for ask in asks)
    request = LabelRequest(batch=name, episodes=episodes, people=people, answers=asks[0].opinions)
    asked = LabelRequests(requests=(*asked.requests, request))
    days, folder = context.settings.deadlines.adjudication_days, f"{folders.BATCHES}/{name}"
    return Result(
        "waiting",
        summary,
        outputs={_ASKED: asked.model_dump_json().encode()},
        files=batch_for(context, name, asks),
        wait=context.wait("adjudication", folders.LABELS, days, folder),
    )


def _verdict(context: Context) -> Result:
    review = context.data.review
    corrections, on_operators = biased_corrections(context)
    figures, on_production = headline(context, context.cycle)
    agreement = review.agreement_on("outcome").words(context.project.settings.labels.min_agreement)
    checked = [one for one in review.annotators if one.accuracy is not None]
    sentences = [
        f"{sum(one.checks for one in review.annotators):,} labels have been checked"
        + (f", and annotators agree on the outcome in {agreement}." if agreement else "."),
        *review.problems,
        *([f"{len(review.held)} labels are held out of training."] if review.held else []),
        *on_operators,
    ]
    nothing_wrong = _nothing_to_learn(context)
    sentences += ["Nobody found a failure to learn from."] if nothing_wrong else []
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
    return Result(
        "done",
        " ".join(sentences) + on_production,
        metrics={
            **{f"agreement_{field}": alpha for field, alpha in review.agreement.items()},
            "pairs_agreeing_outcome": review.pairs_agreeing["outcome"],
            "held_labels": len(review.held),
            "held_corrections": len(corrections),
            "open_disputes": len(review.disputes),
            **audit_figures(context),
        },
        outputs={
            "quality.json": report.model_dump_json(indent=1).encode(),
            HELD: HeldCorrections(episodes=corrections).model_dump_json().encode(),
            **(plot.as_output("annotators") if checked else {}),
        },
        headline=figures,
        ends="no failures" if nothing_wrong else None,
    )


def _nothing_to_learn(context: Context) -> bool:
    cycle, consensus = context.cycle, context.data.consensus
    outcomes = {consensus[p.episode].outcome for p in picks_of(context) if p.episode in consensus}
    purposes = set(context.data.catalogue.table["purpose"].iloc[cycle.before.episodes :])
    return bool(
        cycle.incumbent
        and outcomes == {"success"}
        and not cycle.stages["triage"].metrics.get("known_failures")
        and not purposes & {"correction", "demonstration"}
    )
