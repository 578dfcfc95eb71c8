"""Deciding which labels and corrections can be trusted, asking people where there is doubt."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from robot_flywheel.labels.label import Label
from robot_flywheel.labels.quality.annotators import AnnotatorReport
from robot_flywheel.labels.quality.bias import operator_bias
from robot_flywheel.labels.quality.checks import ADJUDICATION, RECALIBRATION
from robot_flywheel.project.holdings import HELD, HeldCorrections
from robot_flywheel.project.plot import Plot, Series
from robot_flywheel.project.transitions import Result
from robot_flywheel.schema import Frozen, parse_json
from robot_flywheel.store import doors
from robot_flywheel.tasks.batches import Ask, batch_for
from robot_flywheel.tasks.context import Context, stage_task
from robot_flywheel.tasks.followups import for_adjudication, for_gold, for_recalibration
from robot_flywheel.tasks.headline import headline, picks_of
from robot_flywheel.tasks.pool import audit_figures
from robot_flywheel.tasks.running import by_incumbent

_ASKED = "asked.json"


class Request(Frozen):
    batch: str
    episodes: tuple[str, ...]
    people: tuple[str, ...]
    answers: int
    """How many of those people must label each episode."""

    def is_answered(self, labels: Sequence[Label]) -> bool:
        people = {name.casefold() for name in self.people}
        given = {one.judgement for one in labels if one.batch == self.batch}
        counts = Counter(episode for episode, person in given if person in people)
        return all(counts[episode] >= self.answers for episode in self.episodes)


class Asked(Frozen):
    """The follow-up batches so far, oldest first."""

    format_version: int = 1
    requests: tuple[Request, ...] = ()


class Report(Frozen):
    format_version: int = 2
    agreement: dict[str, float | None]
    pairs_agreeing: dict[str, float | None] = {}
    """Version 1 lacks it."""
    annotators: list[AnnotatorReport]
    problems: list[str]


@stage_task
def check_quality(context: Context) -> Result:
    held, review = context.held, context.held.review
    asked = parse_json(Asked, context.output("quality", _ASKED) or b"{}", _ASKED)
    if asked.requests and not (context.overdue or asked.requests[-1].is_answered(held.history)):
        last = context.cycle.stages["quality"]
        return Result("waiting", last.summary, wait=last.wait)

    sent, experts = {one.batch for one in asked.requests}, context.project.settings.labels.experts
    for purpose, choose in (("gold", for_gold), (ADJUDICATION, for_adjudication)):
        if (name := f"{context.name}-{purpose}") not in sent and (asks := choose(context)):
            summary = f"The batch {name} is for an expert, under the name {' or '.join(experts)}."
            return _ask(context, asked, name, asks, experts, summary)
    # Someone who was paused and has labelled nothing since is no reason to stop again.
    picked = {pick.episode for pick in picks_of(context)}
    active = {label.annotator for label in held.labels if label.episode in picked}
    paused = {one.name for one in review.annotators if one.status == "paused"} & active
    name = f"{context.name}-{RECALIBRATION}"
    if paused and name not in sent and (asks := for_recalibration(context, paused)):
        people = sorted(paused)
        summary = f"{' '.join(review.problems)} The batch {name} is for {' and '.join(people)}."
        return _ask(context, asked, name, asks, people, summary)
    return _verdict(context)


def _ask(
    context: Context, asked: Asked, name: str, asks: list[Ask], people: Sequence[str], summary: str
) -> Result:
    episodes = tuple(ask.episode for ask in asks)
    request = Request(batch=name, episodes=episodes, people=people, answers=asks[0].opinions)
    asked = Asked(requests=(*asked.requests, request))
    days, folder = context.settings.deadlines.adjudication_days, f"{doors.BATCHES}/{name}"
    return Result(
        "waiting",
        summary,
        outputs={_ASKED: asked.model_dump_json().encode()},
        files=batch_for(context, name, asks),
        wait=context.wait("adjudication", doors.LABELS, days, folder),
    )


def _verdict(context: Context) -> Result:
    review = context.held.review
    corrections, on_operators = _biased_corrections(context)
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
    report = Report(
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


def _biased_corrections(context: Context) -> tuple[list[str], list[str]]:
    """This cycle's corrections by operators who depart from the policy unlike the others."""
    view, cycle = context.held.catalogue.view("training", "validation"), context.cycle
    table = view.table
    ours = table["purpose"].eq("correction") & table["cycle"].eq(cycle.number)
    rows = table[ours & table["takeover_frames"].gt(0) & table["operator"].notna()]
    if cycle.incumbent is None or rows.empty:
        return [], []
    if not (proposed := by_incumbent(context, view.episodes(rows.index))):
        return [], []
    episodes = list(proposed)
    rows = rows.loc[[episode.id for episode in episodes]]
    scale = np.concatenate([episode.action for episode in episodes]).std(0) + 1e-6
    residuals = [
        (episode.action - decision.action)[episode.takeover].mean(0) / scale
        for episode, decision in proposed.items()
    ]
    names = context.settings.channels.action.names
    found = operator_bias(np.array(residuals), rows["operator"].tolist(), names)
    biased = rows.index[rows["operator"].isin([bias.operator for bias in found])].tolist()
    held = [f"{len(biased)} corrections are held out of training."] if biased else []
    return biased, [bias.message for bias in found] + held


def _nothing_to_learn(context: Context) -> bool:
    cycle, consensus = context.cycle, context.held.consensus
    outcomes = {consensus[p.episode].outcome for p in picks_of(context) if p.episode in consensus}
    purposes = set(context.held.catalogue.table["purpose"].iloc[cycle.before.episodes :])
    return bool(
        cycle.incumbent
        and outcomes == {"success"}
        and not cycle.stages["triage"].metrics.get("known_failures")
        and not purposes & {"correction", "demonstration"}
    )
