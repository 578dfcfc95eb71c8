"""Choosing the batch that goes to people."""

from collections import Counter

import numpy as np
from pydantic import TypeAdapter

from robot_flywheel.labels.batch import Scene
from robot_flywheel.labels.checks import gold_answers, gold_wanted, least_seen
from robot_flywheel.project.failed_trials import failed_trials, scenes_to_correct
from robot_flywheel.project.plot import Plot, Series
from robot_flywheel.project.transitions import Result
from robot_flywheel.tasks.batches import SPOT_CHECK, Ask, batch_for
from robot_flywheel.tasks.context import Context, stage_task
from robot_flywheel.tasks.headline import PICK_LIST, PICKS
from robot_flywheel.tasks.pool import choose
from robot_flywheel.triage.select import Pick

_SCENES, _SCENE_LIST = "trial-scenes.json", TypeAdapter(list[Scene])
_AGAIN = "The taxonomy has changed, and its failure mode or a segment needs a new name."


@stage_task
def pick_batch(context: Context) -> Result:
    held, budget = context.held, context.settings.triage.label_budget
    quality, seed = context.project.settings.labels, context.seed("checks")
    # Gold items and second askings are episodes to label too, so they come out of the budget.
    answers = gold_answers(held.labels, quality)
    gold = least_seen(answers, held.history, gold_wanted(budget, held.review, quality), seed)
    gold = gold[: budget // 2]
    again = [one for one in held.migrated.ask_again if one not in gold][: budget // 4]
    # Failed trials have half of the corrections, and any that production leaves.
    trials = scenes_to_correct(failed_trials(held, context.record, context.cycle))
    corrections = context.settings.triage.correction_budget
    choice = choose(context, budget - len(gold) - len(again), min(len(trials), corrections // 2))
    picks = choice.picks if choice else []
    scenes = trials[: corrections - sum(pick.correct for pick in picks)]
    if not picks and not again:
        if not scenes:
            return Result("skipped", "No new episode needs a label.")
        gold = []  # there is no work to check with it

    # Someone who works alone has no use for a second opinion.
    overlap = quality.overlap_share if quality.experts or len(held.review.annotators) > 1 else 0
    asks = _disguised(picks, gold, overlap, np.random.default_rng(seed))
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
            **({_SCENES: _SCENE_LIST.dump_json(scenes, indent=1)} if scenes else {}),
            **(choice.outputs if choice else {}),
            **(plot.as_output("picks") if asks else {}),
        },
        files=batch_for(context, context.name, asks, scenes),
    )


def trial_scenes(context: Context) -> list[Scene]:
    """The failed trials that the cycle's batch asked to have corrected."""
    return _SCENE_LIST.validate_json(context.output("triage", _SCENES) or b"[]")


def _disguised(
    picks: list[Pick], gold: list[str], overlap: float, rng: np.random.Generator
) -> list[Ask]:
    """Gold among the picks, in random order, with nothing to tell it by.

    Most gold items are failures and most audit items are not, so as many ordinary picks as there
    are gold items lose their reason and guess too.
    """
    blind = {picks[place].episode for place in rng.permutation(len(picks))[: len(gold)]}
    asks = [
        Ask(pick.episode, SPOT_CHECK, correct=pick.correct)
        if pick.kind == "audit" or pick.episode in blind
        else Ask(pick.episode, _with_moment(pick), guess=pick, correct=pick.correct)
        for pick in picks
    ] + [Ask(episode, SPOT_CHECK) for episode in gold]
    twice = set(rng.permutation(len(asks))[: round(overlap * len(asks))])
    return [asks[at]._replace(opinions=1 + (at in twice)) for at in rng.permutation(len(asks))]


def _with_moment(pick: Pick) -> str:
    """As a hint and no guess: it is too often wrong to pre-fill the onset with."""
    said = pick.frame is None or f"frame {pick.frame}." in pick.reason
    return pick.reason + ("" if said else f" Look near frame {pick.frame}.")
