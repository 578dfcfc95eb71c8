"""Sharing a cycle's budgets between its episodes, gold items and failed trials."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from robot_flywheel.annotation.after_rejection import Remedy, remedy
from robot_flywheel.annotation.batch_files import Ask
from robot_flywheel.annotation.blinding import CHECKED_FROM, blinded, with_moment
from robot_flywheel.annotation.fewer_corrections import with_fewer_corrections
from robot_flywheel.annotation.handed_on import handed_on
from robot_flywheel.annotation.progress import corrections_so_far
from robot_flywheel.annotation.triage_pool import SCENE_LIST, SCENES, TriageChoice, choose_episodes
from robot_flywheel.catalogue.answers import first_unused_row
from robot_flywheel.catalogue.failed_trials import failed_trials, scenes_to_correct
from robot_flywheel.catalogue.operator_limit import operator_limit
from robot_flywheel.catalogue.project_data import PICK_LIST, PICKS
from robot_flywheel.charts.plot import Plot, Series
from robot_flywheel.labels.batch.files import Scene
from robot_flywheel.labels.checks import gold_answers, gold_wanted, least_seen
from robot_flywheel.outcomes.rescue import Rescue
from robot_flywheel.stage.context import Context

_AGAIN = "The taxonomy has changed, and its failure mode or a segment needs a new name."


class BatchPlan(NamedTuple):
    choice: TriageChoice
    asks: list[Ask]
    kinds: Counter[str]
    """How many of the episodes to label each rule chose."""
    scenes: list[Scene]
    """The failed trials to correct."""
    failed_trials: int
    delivered: int
    """Corrections that came before any was asked for."""
    remedy: Remedy | None
    """The scenes that answer the last cycle's rejection. The other fields include them."""
    operator_limit: Rescue | None
    """Why few corrections are asked for."""

    @property
    def to_correct(self) -> int:
        return sum(pick.correct for pick in self.choice.picks) + len(self.scenes)

    def metrics(self) -> dict[str, float]:
        return {
            **self.choice.metrics,
            "known_failures": self.choice.metrics.get("known_failures", 0) + self.failed_trials,
            "to_correct": self.to_correct,
            "corrections_delivered": self.delivered,
            **({"after_rejection": self.remedy.size} if self.remedy else {}),
            "overlap": sum(ask.opinions > 1 for ask in self.asks),
            **{f"picked_{kind.replace(' ', '_')}": count for kind, count in self.kinds.items()},
        }

    def outputs(self) -> dict[str, bytes]:
        by_kind = Series(name="episodes", x=tuple(self.kinds), y=tuple(self.kinds.values()))
        plot = Plot(title="Why picked", y_label="Episodes", series=[by_kind])
        return {
            PICKS: PICK_LIST.dump_json(self.choice.picks, indent=1),
            **({SCENES: SCENE_LIST.dump_json(self.scenes, indent=1)} if self.scenes else {}),
            **self.choice.outputs,
            **(plot.as_output("picks") if self.kinds else {}),
        }


def plan_batch(context: Context) -> BatchPlan:
    data, budget = context.data, context.settings.triage.label_budget
    quality, seed = context.project.settings.labels, context.seed("checks")
    earlier, answered = handed_on(context), {label.episode for label in data.labels}
    owed = [pick for pick in earlier.picks if pick.label and pick.episode not in answered]
    # Gold items and second askings are episodes to label too, so they come out of the budget.
    answers = gold_answers(data.labels, quality)
    gold = least_seen(answers, data.history, gold_wanted(budget, data.review, quality), seed)
    gold = gold[: min(budget // 2, budget - len(owed))]
    again = [one for one in data.migrated.ask_again if one not in gold][: budget // 4]
    delivered = corrections_so_far(context, [], first_unused_row(context.record)).unasked
    corrections = max(context.settings.triage.correction_budget - delivered, 0)
    kept = [pick for pick in earlier.picks if pick.correct][:corrections]
    picks = [pick.but(correct=pick in kept) for pick in earlier.picks]
    corrections -= len(kept)
    # Failed trials, or a rejection, have half of the corrections and any that production leaves.
    trials = scenes_to_correct(failed_trials(data, context.record, context.cycle))
    mend = remedy(context, earlier.end)
    reserved = min(mend.size if mend else len(trials), corrections // 2)
    choice = choose_episodes(
        context,
        budget - len(gold) - len(again) - len(owed),
        corrections - reserved,
        earlier.end,
    ) or TriageChoice([], 0, {}, {}, {})
    taken = {pick.episode for pick in choice.picks if pick.correct}
    scenes = trials[: corrections - len(taken)]
    if limit := operator_limit(data, context.record.cycles[:-1]):
        choice = choice._replace(picks=with_fewer_corrections(context, choice.picks))
    if mend:
        asked = {pick.episode for pick in choice.picks if pick.correct}  # the limit drops some
        mend = mend.within(corrections - len(taken), asked)
        choice, scenes = choice._replace(picks=mend.added_to(choice.picks)), mend.trials
    to_label = [pick for pick in picks if pick.label and pick.episode not in answered]
    to_label += [pick for pick in choice.picks if pick.label]
    size = len(to_label) + len(again)
    gold = (
        gold[: gold_wanted(size + len(gold), data.review, quality)] if size >= CHECKED_FROM else []
    )
    # Someone who works alone has no use for a second opinion.
    several = quality.experts or len(data.review.annotators) > 1
    overlap = quality.overlap_share if several and size >= CHECKED_FROM else 0
    asks = blinded(to_label, gold, overlap, np.random.default_rng(seed))
    asks += [Ask(episode, _AGAIN) for episode in again]
    failures = choice.metrics.get("known_failures", 0) + earlier.known_failures
    choice = choice._replace(
        picks=picks + choice.picks,
        pool_size=choice.pool_size + earlier.pool_size,
        metrics=choice.metrics | {"known_failures": failures},
    )
    asks += [
        Ask(pick.episode, with_moment(pick), opinions=0, correct=True, hint=pick.frame)
        for pick in choice.picks
        if pick.correct and pick not in to_label
    ]
    kinds = Counter[str](pick.kind for pick in to_label) + Counter(gold=len(gold), again=len(again))
    return BatchPlan(choice, asks, kinds, scenes, len(trials), delivered, mend, limit)
