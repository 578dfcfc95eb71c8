"""The production monitor: read the episodes since the last check, and raise alarms."""

import json
import zlib
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field, TypeAdapter

from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.monitoring import messages
from robot_flywheel.monitoring.arrays import Array
from robot_flywheel.monitoring.novelty import Conditions
from robot_flywheel.monitoring.outdated_robots import outdated_robots
from robot_flywheel.monitoring.probation import Probation
from robot_flywheel.monitoring.readings import Readings
from robot_flywheel.monitoring.signals import Signal, Signals
from robot_flywheel.monitoring.summaries import summary_names
from robot_flywheel.schema import check_version
from robot_flywheel.state.alarms import KEPT, Alarm, MonitorState
from robot_flywheel.state.project import Project
from robot_flywheel.state.record import Record
from robot_flywheel.state.steps import monitored_inputs

_VERSION = 2
_FIXED_BY_RETRAINING = ("success", "takeovers", "drift", "condition")
"""The kinds of alarm that can open a cycle early."""


@dataclass
class Memory:
    """The stored state. Here and in the classes that it holds, an `alias` is the stored key."""

    format_version: int = _VERSION
    counted: dict[str, Array] = field(default_factory=dict)
    """By signal, a flag for each row of the catalogue."""
    signals: Signals = field(default_factory=Signals)
    conditions: Conditions = field(default_factory=Conditions)
    probation: Probation | None = None
    outdated_robots: Annotated[dict[str, str], Field(alias="stragglers")] = field(
        default_factory=dict
    )
    """Each outdated robot, to the release that it runs."""


_STORED = TypeAdapter(Memory)


def check_production(project: Project, record: Record, now: datetime) -> tuple[MonitorState, bool]:
    """The record's next `watch`, and whether a cycle should open early."""
    one, settings = _ProductionCheck(project, record, now), project.settings.watch
    found = messages.condensed([*one.conditions(), *one.signals(), *one.outdated_robots()])
    before, production = record.watch.alarms, record.deployment.production
    raised = [
        alarm.but(number=number, cycle=len(record.cycles))
        for number, alarm in enumerate(found, before[-1].number + 1 if before else 1)
    ]
    fall = next((alarm for alarm in raised if alarm.kind == "fall" and settings.roll_back), None)
    learnable = any(
        alarm.kind in _FIXED_BY_RETRAINING
        and (production is None or alarm.release in (None, production))
        for alarm in raised
    )
    watch = MonitorState(
        inputs=monitored_inputs(record),
        memory=project.objects.put(zlib.compress(_STORED.dump_json(one.memory, by_alias=True), 3)),
        alarms=[*map(one.updated, before), *raised][-max(KEPT, len(raised)) :],
        roll_back=fall,
    )
    return watch, learnable and settings.open_early and not (record.open_cycle or fall)


class _ProductionCheck:
    def __init__(self, project: Project, record: Record, now: datetime) -> None:
        self.record, self.now, self.settings = record, now, project.settings.watch
        self.memory = _load(project, record.watch.memory)
        self.names = summary_names(project.settings.channels)
        self.readings = Readings(
            ProjectData(project, record),
            project.settings.channels,
            lambda found: self.memory.conditions.kind(found, self.settings.ignore_conditions),
            now.date(),
        )

    def conditions(self) -> list[Alarm]:
        table, ignored = self.readings.table, self.settings.ignore_conditions
        rows, news = self._uncounted("conditions", table), dict[str, list[str]]()
        for text, day in zip(rows["conditions"].tolist(), rows["day"].tolist(), strict=True):
            when = (day or self.now).toordinal(), day is not None
            for name, value in self.memory.conditions.add(json.loads(text), ignored, *when):
                news.setdefault(name, []).append(value)
        stated = [json.loads(text) for text in table["conditions"].tolist()] if news else []
        return [
            messages.new_condition_alarm(
                name, values, table[[one.get(name) in values for one in stated]]
            )
            for name, values in news.items()
        ]

    def signals(self) -> list[Alarm]:
        memory, readings, alarms = self.memory, self.readings, []
        signal: Signal
        for signal in ("success", "takeovers", "drift"):
            rows = self._uncounted(signal, readings.having(signal))
            new = readings.of(signal, rows)
            for change in memory.signals.add(signal, new, self.settings.false_alarms_a_year):
                alarms.append(messages.change_alarm(change, readings, self.names))
            if signal == "success":
                alarms.append(self._probation(rows))
        memory.signals.prune([self.record.deployment.production, self.record.deployment.canary])
        return [alarm for alarm in alarms if alarm]

    def outdated_robots(self) -> list[Alarm]:
        grace, reported = timedelta(hours=self.settings.switch_hours), self.memory.outdated_robots
        found = outdated_robots(self.readings.table, self.record, grace, self.now)
        self.memory.outdated_robots = {
            robot: rows["release"].iloc[-1] for robot, rows in found.items()
        }
        return [
            messages.outdated_alarm(found[robot], str(self.record.deployment.production))
            for robot, release in self.memory.outdated_robots.items()
            if reported.get(robot) != release
        ]

    def updated(self, alarm: Alarm) -> Alarm:
        wrong = {self.memory.outdated_robots.get(robot) for robot in alarm.robots or [""]}
        ended = alarm.kind == "release" and alarm.release not in wrong
        return alarm.but(ended=True) if ended else alarm

    def _probation(self, new: pd.DataFrame) -> Alarm | None:
        """Canary episodes are left out: a canary stops when it looks good, which biases them."""
        record, memory, readings = self.record, self.memory, self.readings
        release, previous = record.deployment.production, _promoted_over(record)
        new = new[new["release"].eq(release or "") & ~new["canary"]]
        if release is None or previous is None or new.empty:
            return None
        results, fresh = readings.having("success"), readings.of("success", new)
        if memory.probation is None or memory.probation.release != release:
            earlier = readings.of("success", results[results["release"].eq(previous)])
            # The median, since one robot's clock may be wrong.
            first = int(np.median([reading.day for reading in fresh[:9]]))
            memory.probation = Probation.begin(
                release,
                earlier,
                first + self.settings.probation_days,
                self.settings.false_alarms_a_year,
            )
        if not memory.probation.add(fresh):
            return None
        own = results[results["release"].eq(release) & ~results["canary"]]
        return messages.probation_alarm(memory.probation, previous, own)

    def _uncounted(self, name: str, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows that are new to this signal. They are marked as counted."""
        counted = self.memory.counted.get(name, np.zeros(0, bool))
        counted = np.pad(counted, (0, self.record.data.episodes - len(counted)))
        new = rows[~counted[rows["row"].to_numpy()]]
        counted[new["row"].to_numpy()] = True
        self.memory.counted[name] = counted
        return new


def _promoted_over(record: Record) -> str | None:
    """The release that production replaced, unless a rollback or a restore chose production."""
    if not (record.deployment.production and record.replaced):
        return None
    last = record.last_change
    return None if last and last.action in ("rollback", "restore") else record.replaced[-1]


def _load(project: Project, digest: str | None) -> Memory:
    if digest is None:
        return Memory()
    stored = json.loads(zlib.decompress(project.objects.get(digest)))
    check_version(stored["format_version"], _VERSION, f"The monitor in {project.store.locate()}")
    return _STORED.validate_python(stored | {"format_version": _VERSION})
