"""Choosing the batch that goes to people."""

from collections import Counter

import numpy as np

from robot_flywheel.labels.checks import gold_answers, gold_wanted, least_seen
from robot_flywheel.project.plot import Plot, Series
from robot_flywheel.project.transitions import Result
from robot_flywheel.tasks.batches import SPOT_CHECK, Ask, batch_for
from robot_flywheel.tasks.context import Context, stage_task
from robot_flywheel.tasks.headline import PICK_LIST, PICKS
from robot_flywheel.tasks.pool import choose
from robot_flywheel.triage.select import Pick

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
    choice = choose(context, budget - len(gold) - len(again))
    picks = choice.picks if choice else []
    if not picks and not again:
        return Result("skipped", "No new episode needs a label.")

    # Someone who works alone has no use for a second opinion.
    overlap = quality.overlap_share if quality.experts or len(held.review.annotators) > 1 else 0
    asks = _disguised(picks, gold, overlap, np.random.default_rng(seed))
    asks += [Ask(episode, _AGAIN) for episode in again]

    kinds = Counter[str](pick.kind for pick in picks) + Counter(gold=len(gold), again=len(again))
    to_correct = sum(pick.correct for pick in picks)
    by_kind = Series(name="episodes", x=tuple(kinds), y=tuple(kinds.values()))
    return Result(
        "done",
        f"Of {choice.pool_size if choice else 0:,} episodes, {len(asks)} are to be labelled "
        f"({', '.join(f'{count} {kind}' for kind, count in kinds.items())}), "
        f"and {to_correct} corrected. {choice.note if choice else ''}".strip(),
        metrics={
            **(choice.metrics if choice else {}),
            "to_correct": to_correct,
            "overlap": sum(ask.opinions > 1 for ask in asks),
            **{f"picked_{kind.replace(' ', '_')}": count for kind, count in kinds.items()},
        },
        outputs={
            PICKS: PICK_LIST.dump_json(picks, indent=1),
            **(choice.outputs if choice else {}),
            **Plot(title="Why picked", y_label="Episodes", series=[by_kind]).as_output("picks"),
        },
        files=batch_for(context, context.name, asks),
    )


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
    return pick.reason + ("" if pick.frame is None else f" Look near frame {pick.frame}.")
