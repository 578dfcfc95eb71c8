"""Robots that still run a release that is no longer deployed."""

from datetime import datetime, timedelta

import pandas as pd

from robot_flywheel.state.record import Cycle, Record


def outdated_robots(
    table: pd.DataFrame, record: Record, grace: timedelta, now: datetime
) -> dict[str, pd.DataFrame]:
    """Each outdated robot's episodes under that release, since it should have switched.

    `table` is `Readings.table`. Only a robot's latest episode counts, by its start time, so old
    recordings that arrive late raise no alarm.
    """
    if record.deployment.production is None:
        return {}
    dated = table[table["at"].notna() & table["release"].ne("")]
    found = {}
    for robot, rows in dated.groupby("robot"):
        release = rows["release"].iloc[-1]
        if release in (record.deployment.production, record.deployment.canary):
            continue
        due = _retired(record, release) + grace
        late = rows[rows["release"].eq(release) & rows["at"].gt(due)]
        if len(late) and now > due:  # a robot's clock may run ahead
            found[str(robot)] = late
    return found


def _retired(record: Record, release: str) -> datetime:
    """When the release was last in production or canary. If never, the end of the first cycle."""
    moments = [
        cycle.closed_at or _canary_ended(cycle)
        for cycle in record.cycles
        if release in (cycle.incumbent, cycle.candidate)
    ]
    moments += [one.at for one in record.decisions if release in (one.release, one.outgoing)]
    first = record.cycles[0]
    return max(moments, default=first.closed_at or first.opened_at)


def _canary_ended(cycle: Cycle) -> datetime:
    return cycle.stages["canary"].ended_at if "canary" in cycle.stages else cycle.opened_at
