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

_AGAIN = "The taxonomy has changed, and its failure mode or a segment needs a new name."


@stage_task
def pick_batch(context: Context) -> Result:
    held, budget = context.held, context.settings.triage.label_budget
    quality, seed = context.project.settings.labels, context.seed("checks")
    # Gold items and second askings are episodes to label too, so they come out of the budget.
    answers = gold_answers(held.labels, quality)
    gold = least_seen(answers, held.labels, gold_wanted(budget, held.review, quality), seed)
    gold = gold[: budget // 2]
    again = [one for one in held.migrated.ask_again if one not in gold][: budget // 4]
    choice = choose(context, budget - len(gold) - len(again))
    picks = choice.picks if choice else []
    if not picks and not again:
        return Result("skipped", "No new episode needs a label.")

    rng = np.random.default_rng(seed)
    twice = set(rng.permutation(len(picks))[: round(quality.overlap_share * len(picks))])
    asks = [
        Ask(
            pick.episode,
            SPOT_CHECK if pick.kind == "audit" else pick.reason,
            guess=None if pick.kind == "audit" else pick,
            opinions=2 if place in twice else 1,
            correct=pick.correct,
        )
        for place, pick in enumerate(picks)
    ]
    asks += [Ask(episode, _AGAIN) for episode in again]
    asks += [Ask(episode, SPOT_CHECK) for episode in gold]
    # In triage's order, a row's place would give its answer away.
    asks = [asks[place] for place in rng.permutation(len(asks))]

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
            "overlap": len(twice),
            **{f"picked_{kind.replace(' ', '_')}": count for kind, count in kinds.items()},
        },
        outputs={
            PICKS: PICK_LIST.dump_json(picks, indent=1),
            **(choice.outputs if choice else {}),
            **Plot(title="Why picked", y_label="Episodes", series=[by_kind]).as_output("picks"),
        },
        files=batch_for(context, context.name, asks),
    )
