"""The work that a cycle's candidate is tested on: production's tasks and slices."""

import pandas as pd

from robot_flywheel.catalogue.production import measured_rows
from robot_flywheel.episodes.tasks import task_key, usual_tasks
from robot_flywheel.evaluation.slices import TASK, condition_of, slices_of, task_slice, usual_slices
from robot_flywheel.stage.context import Context


def production_slices(context: Context) -> list[str]:
    """Known before the candidate reaches the site, so that no outcome chooses what is tested."""
    slices = usual_slices(slices_of(latest_production(context)).values())
    if not (tasks := production_tasks(context)):
        return slices
    others = [name for name in slices if condition_of(name) != TASK]
    return sorted({*others, *map(task_slice, usual_tasks(tasks))})


def production_tasks(context: Context) -> list[str]:
    """Each episode's, or none if all have the same. With no production, what people have shown."""
    if (rows := latest_production(context)).empty:
        rows = context.data.catalogue.table.iloc[: context.cycle.rows[1]]
        rows = rows[rows["purpose"].isin(["demonstration", "correction"])]
    # An episode of several tasks has no one instruction that a robot could be given.
    tasks = [text for text in rows[TASK][rows["task_changes"].isna()].dropna() if text.strip()]
    return tasks if len(set(map(task_key, tasks))) > 1 else []


def latest_production(context: Context) -> pd.DataFrame:
    """A cycle that only trains again has no episodes, and goes by the last that had some."""
    collected = [one for one in context.record.cycles[: context.cycle.number] if range(*one.rows)]
    return measured_rows(context.data.catalogue.table, [context.cycle, *collected][-1])
