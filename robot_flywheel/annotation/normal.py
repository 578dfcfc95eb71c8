"""Episodes in which a task went as it should, for annotators to compare with."""

from collections.abc import Iterator, Sequence

import pandas as pd

from robot_flywheel.episodes.episode import Episode
from robot_flywheel.episodes.tasks import task_key
from robot_flywheel.outcomes.success import END_OF_LINE, LABEL, ROBOT, among
from robot_flywheel.stage.context import Context

_EXAMPLES = 12


def normal_episodes(
    context: Context, shown: Sequence[Episode]
) -> Iterator[tuple[str, str, list[Episode]]]:
    """For each task of `shown` that has any: its key, what is known of them, and the latest few.

    None is in the batch, among the cycle's picks, or gold, since that would give its answer away.
    """
    data = context.data
    picked = (pick.episode for pick in data.picks_in(context.cycle))
    table, labels = data.catalogue.view("training", "validation").table, data.consensus
    barred = {*picked, *(one.id for one in shown), *(episode for episode, _ in data.review.final)}
    barred |= {name for name, one in labels.items() if one.exclude or one.outcome != "success"}
    rows = table[
        ~among(table.index, barred) & table["purpose"].isin(("production", "demonstration"))
    ]
    outcomes = data.outcomes.loc[rows.index]
    kinds = _by_trust(rows, outcomes["source"])[outcomes["success"].fillna(True).astype(bool)]
    rows = rows.loc[kinds.index]
    tasks = rows["task"].fillna("")
    keys = tasks.map({text: task_key(text) for text in tasks.unique()})
    for task in dict.fromkeys(task_key(one.origin.task) for one in shown):
        own = kinds[keys.eq(task)]
        if (filmed := own[rows["videos"][own.index].ne("{}")]).any(axis=None):
            own = filmed
        for known in own.columns[own.any()][:1]:
            yield task, known, data.catalogue.episodes(own.index[own[known]][-_EXAMPLES:])


def _by_trust(rows: pd.DataFrame, source: pd.Series) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "It passed the end-of-line check.": source.isin([END_OF_LINE]),
            "It was labelled a success.": source.isin([LABEL]),
            "It is a demonstration.": rows["purpose"].isin(["demonstration"]),
            "It was logged as a success.": source.isin([ROBOT]),
            "It is typical, and nobody has checked its outcome.": source.isna(),
        }
    )
