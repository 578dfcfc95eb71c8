"""The batches that follow a cycle's own: two for an expert, and one for a paused annotator."""

import numpy as np

from robot_flywheel.evaluation.holdout import Holdout
from robot_flywheel.labels.checks import (
    contradicted_by_line,
    contradicted_by_model,
    fresh_gold,
    gold_answers,
    gold_wanted,
    least_seen,
)
from robot_flywheel.tasks.batches import SPOT_CHECK, Ask
from robot_flywheel.tasks.context import Context
from robot_flywheel.tasks.headline import picks_of
from robot_flywheel.tasks.running import by_incumbent


def for_gold(context: Context) -> list[Ask]:
    """Random episodes of the batch for an expert, to check it and be the next batch's gold."""
    held, quality = context.held, context.project.settings.labels
    batch = {pick.episode for pick in picks_of(context)} & {label.episode for label in held.labels}
    wanted = gold_wanted(context.settings.triage.label_budget, held.review, quality)
    lacking = max(wanted - fresh_gold(held.history, quality), 0)
    fresh = batch - gold_answers(held.labels, quality).keys()
    chosen = least_seen(fresh, [], lacking if quality.experts else 0, context.seed("gold"))
    return [Ask(episode, SPOT_CHECK) for episode in chosen]


def for_adjudication(context: Context) -> list[Ask]:
    """Labels that are in doubt, for an expert. They are no fair sample of anyone's work."""
    held, quality = context.held, context.project.settings.labels
    if not quality.experts:
        return []
    gold = gold_answers(held.labels, quality)
    doubts = {
        "Annotators disagree, or found no failure mode that fits.": held.review.disputes,
        "Its label and the end-of-line result disagree.": contradicted_by_line(
            held.review.consensus, held.measured
        ),
        "It is labelled good, and the policy would now do it differently.": _contradicted(context),
    }
    reasons: dict[str, str] = {}
    for reason, episodes in doubts.items():
        reasons = dict.fromkeys((one for one in episodes if one not in gold), reason) | reasons
    ranked = sorted(reasons, key=lambda episode: list(doubts).index(reasons[episode]))
    return [Ask(episode, reasons[episode]) for episode in ranked[: quality.adjudication_budget]]


def for_recalibration(context: Context, paused: set[str]) -> list[Ask]:
    """Gold items that the paused have not seen or, with no gold, what others have labelled."""
    held, quality = context.held, context.project.settings.labels
    theirs = [label for label in held.history if label.annotator in paused]
    known = gold_answers(held.labels, quality) or held.review.consensus
    chosen = least_seen(known, theirs, quality.recalibration_items, context.seed("recalibrate"))
    return [Ask(episode, SPOT_CHECK, opinions=len(paused)) for episode in chosen]


def _contradicted(context: Context) -> list[str]:
    """Among the labels that the incumbent was trained with."""
    held, incumbent = context.held, context.cycle.incumbent
    view = held.catalogue.view("training")
    earlier = view.table.index[view.table["cycle"] < context.cycle.number]
    labels = held.review.consensus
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
