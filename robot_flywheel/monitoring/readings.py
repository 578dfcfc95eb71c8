"""The catalogue's production episodes, as the monitor reads them."""

import json
from collections.abc import Callable, Mapping
from datetime import date
from functools import cached_property

import numpy as np
import pandas as pd

from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.episodes.channels import Channels
from robot_flywheel.monitoring.signals import Reading, Signal
from robot_flywheel.monitoring.summaries import summarise
from robot_flywheel.outcomes.success import among, results_reached, whole_attempts


class Readings:
    """`kind_of` names an episode's conditions. One with no date is taken to be of `today`."""

    def __init__(
        self,
        data: ProjectData,
        channels: Channels,
        kind_of: Callable[[Mapping[str, str]], str],
        today: date,
    ) -> None:
        self._data, self._channels, self._kind_of, self._today = data, channels, kind_of, today

    @cached_property
    def table(self) -> pd.DataFrame:
        """Oldest first. `row` is the place in the catalogue, which never changes."""
        table = self._data.catalogue.table
        table = table.assign(row=np.arange(len(table)), whole=whole_attempts(table))
        table = table[table["purpose"].eq("production")]
        table = table.assign(
            at=table["started_at"].fillna(pd.to_datetime(table["day"], utc=True)),
            **{name: table[name].astype("string").fillna("") for name in ("robot", "release")},
        )
        return table.sort_values(["at", "row"])

    def having(self, signal: Signal) -> pd.DataFrame:
        """The episodes that give this signal. Labels and the robot's own flag are not used."""
        table = self.table
        if signal == "success":
            reached = results_reached(table, self._data.end_of_line.success)
            return table[reached & table["whole"] & among(table.index, self._data.measured)]
        return table[table["whole"]] if signal == "takeovers" else table

    def values(self, signal: Signal, rows: pd.DataFrame) -> np.ndarray:
        """(N, F), as `Reading.values`."""
        if signal == "success":
            success = self._data.measured
            return np.array([[not success[episode]] for episode in rows.index.tolist()])
        if signal == "takeovers":
            return rows[["takeover_frames"]].to_numpy() > 0
        stored = rows["row"].sort_values().index
        episodes = zip(stored.tolist(), self._data.catalogue.stream(stored), strict=True)
        summaries = {name: summarise(episode, self._channels) for name, episode in episodes}
        return np.array([summaries[name] for name in rows.index.tolist()])

    def of(self, signal: Signal, rows: pd.DataFrame) -> list[Reading]:
        kinds = {text: self._kind_of(json.loads(text)) for text in rows["conditions"].unique()}
        columns = (rows[name].tolist() for name in ("row", "day", "release", "robot", "conditions"))
        return [
            Reading(row, name, (day or self._today).toordinal(), release, robot, kinds[text], value)
            for name, value, row, day, release, robot, text in zip(
                rows.index.tolist(), self.values(signal, rows), *columns, strict=True
            )
        ]
