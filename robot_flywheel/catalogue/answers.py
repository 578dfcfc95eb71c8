"""Which corrections are a cycle's own, however they were recorded."""

import numpy as np
import pandas as pd

from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.catalogue.splits import is_correction
from robot_flywheel.state.record import Record


def first_unused_row(record: Record) -> int:
    """From this row of the catalogue on, episodes answered no cycle before the latest.

    Late answers belong to the next cycle, and so does all that a cancelled one was given.
    """
    for cycle in reversed(record.cycles[:-1]):
        if cycle.conclusion != "cancelled":
            return cycle.answered or (cycle.after.episodes if cycle.after else 0)
    return 0


def corrections_in(data: ProjectData, start: int) -> pd.DataFrame:
    """A row for each from `start` on. An unsplit episode is repeated for each of its takeovers."""
    table = data.catalogue.table.iloc[start:]
    table = table[is_correction(table)]
    counts = pd.Series(1, table.index)
    unsplit = table.index[table["unsplit"]]
    for name, episode in zip(unsplit, data.catalogue.stream(unsplit), strict=True):
        counts[name] = np.count_nonzero(np.diff(episode.takeover.astype(int), prepend=0) == 1)
    return table.loc[table.index.repeat(counts.to_numpy())]
