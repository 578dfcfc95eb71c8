"""Sharing a cycle's budgets between its episodes, gold items and failed trials."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from robot_flywheel.annotation.batch_files import Ask
from robot_flywheel.annotation.blinding import blinded
from robot_flywheel.annotation.triage_pool import SCENE_LIST, SCENES, TriageChoice, choose_episodes
from robot_flywheel.catalogue.failed_trials import failed_trials, scenes_to_correct
from robot_flywheel.charts.plot import Plot, Series
from robot_flywheel.labels.batch.files import Scene
from robot_flywheel.labels.checks import gold_answers, gold_wanted, least_seen
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.figures import PICK_LIST, PICKS

_AGAIN = "The taxonomy has changed, and its failure mode or a segment needs a new name."


class BatchPlan(NamedTuple):
    choice: TriageChoice
    asks: list[Ask]
    kinds: Counter[str]
    """How many of the asks each rule chose."""
    scenes: list[Scene]
    """The failed trials to correct."""
    failed_trials: int

    @property
    def to_correct(self) -> int:
        return sum(pick.correct for pick in self.choice.picks) + len(self.scenes)

    def metrics(self) -> dict[str, float]:
        return {
            **self.choice.metrics,
            "known_failures": self.choice.metrics.get("known_failures", 0) + self.failed_trials,
            "to_correct": self.to_correct,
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
            **(plot.as_output("picks") if self.asks else {}),
        }


def plan_batch(context: Context) -> BatchPlan | None:
    """None if there is nothing to label or correct."""
    data, budget = context.data, context.settings.triage.label_budget
    quality, seed = context.project.settings.labels, context.seed("checks")
    # Gold items and second askings are episodes to label too, so they come out of the budget.
    answers = gold_answers(data.labels, quality)
    gold = least_seen(answers, data.history, gold_wanted(budget, data.review, quality), seed)
    gold = gold[: budget // 2]
    again = [one for one in data.migrated.ask_again if one not in gold][: budget // 4]
    # Failed trials have half of the corrections, and any that production leaves.
    trials = scenes_to_correct(failed_trials(data, context.record, context.cycle))
    corrections = context.settings.triage.correction_budget
    choice = choose_episodes(
        context, budget - len(gold) - len(again), min(len(trials), corrections // 2)
    ) or TriageChoice([], 0, {}, {}, {})
    picks = choice.picks
    scenes = trials[: corrections - sum(pick.correct for pick in picks)]
    if not picks and not again:
        if not scenes:
            return None
        gold = []  # there is no work to check with it

    # Someone who works alone has no use for a second opinion.
    overlap = quality.overlap_share if quality.experts or len(data.review.annotators) > 1 else 0
    asks = blinded(picks, gold, overlap, np.random.default_rng(seed))
    asks += [Ask(episode, _AGAIN) for episode in again]

    kinds = Counter[str](pick.kind for pick in picks) + Counter(gold=len(gold), again=len(again))
    return BatchPlan(choice, asks, kinds, scenes, len(trials))
