"""The instructions that a dataset's frames name by number."""

import json
from collections.abc import Collection, Mapping, Sequence
from posixpath import join

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from robot_flywheel.episodes.episode import Floats
from robot_flywheel.episodes.integrity import Finding
from robot_flywheel.episodes.lerobot.index import Declared, json_lines, require_whole
from robot_flywheel.episodes.parquet import decode
from robot_flywheel.errors import InputError
from robot_flywheel.store.base import Store

TASKS = "meta/tasks.parquet"
_TASK_LINES = "meta/tasks.jsonl"


class _Line(BaseModel):
    task_index: int
    task: str | None = None


def read_tasks(store: Store, root: str, keys: Collection[str]) -> dict[int, str]:
    """Each `task_index` to its text. Converters write either file, whatever the version."""
    key = join(root, TASKS)
    if key not in keys:
        lines = json_lines(store, root, _TASK_LINES, keys, _Line)
        return {line.task_index: line.task or "" for line in lines}
    require_whole(store, root, key, keys)
    try:
        columns = decode(store.get(key)).to_pydict()
    except (pa.ArrowException, OSError) as error:
        raise InputError(
            f"{store.locate(key)} is not a table of tasks: {error}. Copy it again."
        ) from None
    # The text is the pandas index, whose column had no name before LeRobot 0.5.
    for name in ("task", *columns):
        if any(isinstance(text, str) for text in columns.get(name, ())):
            numbers = columns.get("task_index", range(len(columns[name])))
            return {number: text or "" for number, text in zip(numbers, columns[name], strict=True)}
    return {}


def tasks_of(
    episode: Declared, numbers: Floats | None, texts: Mapping[int, str]
) -> tuple[dict[int, str], list[Finding]]:
    """The first frame of each of its tasks, to the text. `numbers` is its rows' `task_index`.

    The rows count, as they do in LeRobot. The episode's own list serves where they cannot.
    """
    listed = "; ".join(text.strip() for text in episode.tasks)
    if numbers is None:
        return {0: listed or (next(iter(texts.values())).strip() if len(texts) == 1 else "")}, []
    firsts = [0, *(np.flatnonzero(numbers[1:] != numbers[:-1]) + 1).tolist()]
    named = dict(zip(firsts, numbers[firsts].tolist(), strict=True))
    if not (unknown := [number for number in named.values() if number not in texts]):
        return {first: texts[number].strip() for first, number in named.items()}, []
    if listed or not texts:
        return {0: listed}, []
    message = f"Episode {episode.index} has no task: meta/tasks lacks task_index {unknown[0]:g}."
    return {}, [Finding(episode.index, "task_index", "unknown_task", message, False)]


def tasks_table(texts: Sequence[str]) -> pa.Table:
    """LeRobot takes the text from the pandas index, which only this metadata can mark."""
    # Written without pandas, which the robot's client does not install.
    fields = [("task_index", "int64", "int64"), ("task", "unicode", "object")]
    pandas = {
        "index_columns": ["task"],
        "column_indexes": [],
        "columns": [
            {
                "name": name,
                "field_name": name,
                "pandas_type": kind,
                "numpy_type": dtype,
                "metadata": None,
            }
            for name, kind, dtype in fields
        ],
    }
    columns = {"task_index": list(range(len(texts))), "task": texts}
    return pa.table(columns, metadata={"pandas": json.dumps(pandas)})
