"""Success by task, week, day, robot, release or condition."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cached_property

import pandas as pd
from pydantic import Field

from robot_flywheel.catalogue.attempts import Attempts
from robot_flywheel.catalogue.kinds import stamped_days
from robot_flywheel.catalogue.production import measured_rows
from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.errors import InputError, choices
from robot_flywheel.evaluation.slices import slice_name
from robot_flywheel.outcomes.rate import Success
from robot_flywheel.schema import Frozen
from robot_flywheel.state.project import Project
from robot_flywheel.state.record import Record
from robot_flywheel.state.transitions import opened
from robot_flywheel.store import folders
from robot_flywheel.store.base import Store

KEYS = ("task", "week", "day", "robot", "release", "condition")


class Group(Frozen):
    of: dict[str, str | None] = Field(description="A week is named by its Monday.")
    success: Success


class Breakdown(Frozen):
    by: tuple[str, ...]
    groups: tuple[Group, ...]
    total: Success
    notes: tuple[str, ...]

    def weeks_by_task(self) -> dict[str, dict[str, Success]]:
        """Of one by task and week: those that have a rate. The busiest task is first."""
        tasks: dict[str, dict[str, Success]] = {}
        unnamed = "no task" if any(one.of["task"] for one in self.groups) else "All attempts"
        for group in self.groups:
            if group.success.rate and (week := group.of["week"]):
                tasks.setdefault(group.of["task"] or unnamed, {})[week] = group.success
        busiest = sorted(tasks, key=lambda task: -sum(o.attempts for o in tasks[task].values()))
        return {task: tasks[task] for task in busiest}


def success_by(
    project: Project, record: Record, by: Sequence[str], data: ProjectData | None = None
) -> Breakdown:
    """For `status`, the report and MLflow alike."""
    attempts = Attempts(data or ProjectData(project, record), record)
    facts = _Facts(attempts, project.store)
    keys = list(dict.fromkeys(slice_name(key) for key in by if key.strip()))
    if not keys:
        raise InputError(f"--by names nothing. {choices('', KEYS)}")
    columns = pd.DataFrame({key: facts.named(key) for key in keys}, attempts.table.index)
    columns = columns.explode("condition") if "condition" in keys else columns
    groups = [
        Group(
            of={key: str(value) or None for key, value in zip(keys, values, strict=True)},
            success=attempts.success(rows.index.tolist()),
        )
        for values, rows in columns.astype("string").fillna("").groupby(keys)
    ]
    total = attempts.success(attempts.table.index.tolist())
    notes = [total.on_the_log, *facts.notes]
    if total.no_outcome:
        notes.append(
            f"{total.no_outcome:,} attempts have no outcome. They widen the interval, unless the "
            "audit sampled them."
        )
    notes += [f"{n:,} episodes {why} are left out." for why, n in attempts.left_out.items() if n]
    return Breakdown(by=keys, groups=groups, total=total, notes=filter(None, notes))


class _Facts:
    def __init__(self, attempts: Attempts, store: Store) -> None:
        self._attempts, self._table, self._store = attempts, attempts.table, store
        self.notes: list[str] = []

    def named(self, key: str) -> pd.Series:
        match key:
            case "task" | "robot":
                return self._table[key]
            case "release":
                return self._releases()
            case "day":
                return self._days.dt.strftime("%Y-%m-%d")
            case "week":
                mondays = self._days - pd.to_timedelta(self._days.dt.day_of_week, "D")
                return mondays.dt.strftime("%Y-%m-%d")
            case "condition":
                return self._conditions.map(lambda one: [f"{k}={v}" for k, v in one.items()])
        name, known = key.removeprefix("conditions."), sorted(set().union(*self._conditions))
        if name not in known:
            raise InputError(
                f"--by has {key!r}, which no production episode has as a condition. "
                f"{choices(name, [*KEYS, *known])}"
            )
        return self._conditions.map(lambda one: one.get(name))

    @cached_property
    def _conditions(self) -> pd.Series:
        stated = (json.loads(one).items() for one in self._table["conditions"])
        plain = [{slice_name(name): slice_name(value) for name, value in one} for one in stated]
        return pd.Series(plain, self._table.index, dtype=object)

    def _releases(self) -> pd.Series:
        """An episode that names none belongs to the release that a cycle counts it for."""
        record, table = self._attempts.record, self._attempts.data.catalogue.table
        record = record if record.open_cycle else opened(record, "", datetime.now(UTC))
        *closed, last = record.cycles
        releases = self._table["release"].astype("string")
        for cycle in (last.but(rows=(last.rows[0], len(table))), *closed):
            if cycle.incumbent:
                own = releases.index.isin(measured_rows(table, cycle).index)
                releases = releases.mask(own & releases.isna(), cycle.incumbent)
        return releases

    @cached_property
    def _days(self) -> pd.Series:
        recordings = self._table["recording"].astype("string")
        days = pd.to_datetime(self._table["day"])
        days = self._filled(
            days, stamped_days(self._table), "the date in their dataset's name is used"
        )
        if days.isna().any():
            days = self._filled(
                days,
                pd.to_datetime(recordings.map(self._delivered(set(recordings[days.isna()])))),
                "the day on which their files in the inbox were written is used. To give one, "
                "run `flywheel ingest PATH --set day=YYYY-MM-DD`",
            )
        return days

    def _filled(self, days: pd.Series, others: pd.Series, how: str) -> pd.Series:
        if count := (days.isna() & others.notna()).sum():
            self.notes.append(f"{count:,} attempts state no day, so {how}.")
        return days.astype("datetime64[s]").fillna(others.astype("datetime64[s]"))

    def _delivered(self, recordings: set[str]) -> dict[str, str]:
        """By the oldest of each one's files, since a sidecar may be edited later."""
        days = {}
        for entry in sorted(self._store.list(folders.RECORDINGS), key=lambda one: -one.modified):
            parts = entry.key.split("/")
            for root in recordings & {"/".join(parts[: n + 1]) for n in range(len(parts))}:
                days[root] = f"{datetime.fromtimestamp(entry.modified):%Y-%m-%d}"
        return days
