"""The batches that follow a cycle's own: two for an expert, and one for a paused annotator."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from robot_flywheel.annotation.batch_files import SPOT_CHECK, Ask
from robot_flywheel.annotation.blinding import CHECKED_FROM
from robot_flywheel.annotation.requests import LabelRequest
from robot_flywheel.evaluation.holdout import Holdout
from robot_flywheel.labels.checks import (
    contradicted_by_line,
    contradicted_by_model,
    fresh_gold,
    gold_answers,
    gold_wanted,
    least_seen,
)
from robot_flywheel.labels.quality.checks import ADJUDICATION, RECALIBRATION
from robot_flywheel.labels.quality.consensus import by_episode
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.figures import picks_of
from robot_flywheel.stage.policies import by_incumbent


class FollowUp(NamedTuple):
    request: LabelRequest
    asks: list[Ask]
    for_expert: bool


def next_follow_up(context: Context, sent: Collection[str]) -> FollowUp | None:
    """The first that is needed, of those whose batch is not among the `sent`."""
    experts = context.project.settings.labels.experts
    for purpose, choose in (("gold", for_gold), (ADJUDICATION, for_adjudication)):
        if (name := f"{context.name}-{purpose}") not in sent and (asks := choose(context)):
            return FollowUp(_request(name, asks, experts), asks, for_expert=True)
    # Someone who was paused and has labelled nothing since is no reason to stop again.
    picked = {pick.episode for pick in picks_of(context)}
    active = {label.annotator for label in context.data.labels if label.episode in picked}
    paused = {one.name for one in context.data.review.annotators if one.status == "paused"} & active
    name = f"{context.name}-{RECALIBRATION}"
    if paused and name not in sent and (asks := for_recalibration(context, paused)):
        return FollowUp(_request(name, asks, sorted(paused)), asks, for_expert=False)
    return None


def _request(name: str, asks: list[Ask], people: Collection[str]) -> LabelRequest:
    episodes = tuple(ask.episode for ask in asks)
    return LabelRequest(batch=name, episodes=episodes, people=people, answers=asks[0].opinions)


def for_gold(context: Context) -> list[Ask]:
    """Random episodes of the batch for an expert, to check it and be the next batch's gold."""
    data, quality = context.data, context.project.settings.labels
    batch = {pick.episode for pick in picks_of(context)} & {label.episode for label in data.labels}
    wanted = gold_wanted(len(batch), data.review, quality) if len(batch) >= CHECKED_FROM else 0
    lacking = max(wanted - fresh_gold(data.history, quality), 0)
    fresh = batch - gold_answers(data.labels, quality).keys()
    chosen = least_seen(fresh, [], lacking if quality.experts else 0, context.seed("gold"))
    return [Ask(episode, SPOT_CHECK) for episode in chosen]


def for_adjudication(context: Context) -> list[Ask]:
    """Labels that are in doubt, for an expert. They are no fair sample of anyone's work."""
    data, quality = context.data, context.project.settings.labels
    if not quality.experts:
        return []
    given = by_episode(one for one in data.labels if one.judgement not in data.review.held)
    final = (one for one in data.labels if one.judgement in data.review.final)
    settled = {one.episode for one in final if one.outcome != "unknown"}
    doubts = {
        "Annotators disagree, or found no failure mode that fits.": data.review.disputes,
        "Its label and the end-of-line result disagree.": contradicted_by_line(
            data.review.consensus, data.measured
        ),
        "It is labelled good, and the policy would now do it differently.": _contradicted(context),
    }
    reasons: dict[str, str] = {}
    for reason, episodes in doubts.items():
        reasons = dict.fromkeys((one for one in episodes if one not in settled), reason) | reasons
    ranked = sorted(reasons, key=lambda episode: list(doubts).index(reasons[episode]))
    return [
        Ask(episode, reasons[episode], answers=tuple(given[episode]))
        for episode in ranked[: quality.adjudication_budget]
    ]


def for_recalibration(context: Context, paused: set[str]) -> list[Ask]:
    """Gold items that the paused have not seen or, with no gold, what others have labelled."""
    data, quality = context.data, context.project.settings.labels
    theirs = [label for label in data.history if label.annotator in paused]
    known = gold_answers(data.labels, quality) or data.review.consensus
    chosen = least_seen(known, theirs, quality.recalibration_items, context.seed("recalibrate"))
    return [Ask(episode, SPOT_CHECK, opinions=len(paused)) for episode in chosen]


def _contradicted(context: Context) -> list[str]:
    """Among the labels that the incumbent was trained with."""
    data, incumbent = context.data, context.cycle.incumbent
    view = data.catalogue.view("training")
    earlier = view.table.index[view.table["cycle"] < context.cycle.number]
    labels = data.review.consensus
    good = [one for one in earlier if one in labels and labels[one].outcome == "success"]
    if not (incumbent and good):
        return []
    if not (proposed := by_incumbent(context, view.episodes(good))):
        return []
    episodes = list(proposed)
    scale = np.concatenate([episode.action for episode in episodes]).std(0) + 1e-6
    every_frame = [np.ones(len(episode), bool) for episode in episodes]
    guesses = [decision.action for decision in proposed.values()]
    errors = Holdout(episodes, every_frame, scale).of_guesses(guesses).overall
    return contradicted_by_model(dict(zip((one.id for one in episodes), errors, strict=True)))
