"""Choosing the batch that goes to people."""

from collections import Counter

import numpy as np

from robot_flywheel.annotation.batch_files import Ask, batch_for
from robot_flywheel.annotation.blinding import blinded
from robot_flywheel.annotation.triage_pool import SCENE_LIST, SCENES, choose_episodes
from robot_flywheel.catalogue.failed_trials import failed_trials, scenes_to_correct
from robot_flywheel.charts.plot import Plot, Series
from robot_flywheel.labels.checks import gold_answers, gold_wanted, least_seen
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.figures import PICK_LIST, PICKS
from robot_flywheel.stage.task import stage_task
from robot_flywheel.state.transitions import Result

_AGAIN = "The taxonomy has changed, and its failure mode or a segment needs a new name."


@stage_task
def pick_batch(context: Context) -> Result:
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
    )
    picks = choice.picks if choice else []
    scenes = trials[: corrections - sum(pick.correct for pick in picks)]
    if not picks and not again:
        if not scenes:
            return Result("skipped", "No new episode needs a label.")
        gold = []  # there is no work to check with it

    # Someone who works alone has no use for a second opinion.
    overlap = quality.overlap_share if quality.experts or len(data.review.annotators) > 1 else 0
    asks = blinded(picks, gold, overlap, np.random.default_rng(seed))
    asks += [Ask(episode, _AGAIN) for episode in again]

    kinds = Counter[str](pick.kind for pick in picks) + Counter(gold=len(gold), again=len(again))
    to_correct = sum(pick.correct for pick in picks) + len(scenes)
    sentences = [
        bool(asks)
        * (
            f"Of {choice.pool_size if choice else 0:,} episodes, {len(asks)} are to be labelled "
            f"({', '.join(f'{count} {kind}' for kind, count in kinds.items())}), "
            f"and {to_correct - len(scenes)} corrected."
        ),
        bool(scenes) * f"Of {len(trials)} failed trials, {len(scenes)} are to be corrected.",
        choice.note if choice else "",
    ]
    figures = choice.metrics if choice else {}
    figures = figures | {"known_failures": figures.get("known_failures", 0) + len(trials)}
    by_kind = Series(name="episodes", x=tuple(kinds), y=tuple(kinds.values()))
    plot = Plot(title="Why picked", y_label="Episodes", series=[by_kind])
    return Result(
        "done",
        " ".join(filter(None, sentences)),
        metrics={
            **figures,
            "to_correct": to_correct,
            "overlap": sum(ask.opinions > 1 for ask in asks),
            **{f"picked_{kind.replace(' ', '_')}": count for kind, count in kinds.items()},
        },
        outputs={
            PICKS: PICK_LIST.dump_json(picks, indent=1),
            **({SCENES: SCENE_LIST.dump_json(scenes, indent=1)} if scenes else {}),
            **(choice.outputs if choice else {}),
            **(plot.as_output("picks") if asks else {}),
        },
        files=batch_for(context, context.name, asks, scenes),
    )
