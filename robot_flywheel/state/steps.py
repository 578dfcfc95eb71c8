"""What to do next: a pure function of the record, the inboxes and the time."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal, TypeAlias

from robot_flywheel.state.project import fingerprint
from robot_flywheel.state.record import STAGES, Cycle, Record, Stage, StageResult, Wait
from robot_flywheel.store import folders

Read: TypeAlias = Literal["read recordings", "read labels", "read outcomes"]
Step: TypeAlias = Stage | Read | Literal["publish", "open", "watch"]

_READS: dict[str, Read] = {
    folders.RECORDINGS: "read recordings",
    folders.LABELS: "read labels",
    folders.OUTCOMES: "read outcomes",
}


def next_step(record: Record, unread: Sequence[str], now: datetime) -> Step | None:
    """None when there is nothing to do but wait."""
    if record.unpublished is not None:
        return "publish"
    if unread:
        return _READS[unread[0]]
    if not record.cycles or (record.queued and record.open_cycle is None):
        return "open"
    if record.watch.roll_back or unmonitored(record):
        return "watch"
    return stage_due(record, now)


def stage_due(record: Record, now: datetime) -> Stage | None:
    """A waiting stage runs again when new data has come or its deadline has passed."""
    if (cycle := record.open_cycle) is None:
        return None
    stage = current_stage(cycle)
    last = cycle.stages.get(stage)
    if last and last.wait and last.inputs == inputs_of(record) and now < last.wait.deadline:
        return None
    return stage


def current_stage(cycle: Cycle) -> Stage:
    """The first that has yet to finish."""
    return next(stage for stage in STAGES if stage not in cycle.stages or cycle.stages[stage].wait)


def waiting_stage(record: Record) -> StageResult | None:
    cycle = record.open_cycle
    return cycle.stages.get(current_stage(cycle)) if cycle else None


def current_wait(record: Record) -> Wait | None:
    return result.wait if (result := waiting_stage(record)) else None


def unmonitored(record: Record) -> bool:
    """Whether recordings or end-of-line results have been read since the monitor last looked."""
    return record.data.catalogue is not None and record.watch.inputs != monitored_inputs(record)


def monitored_inputs(record: Record) -> str:
    return fingerprint([record.data.catalogue, record.data.line_results])


def inputs_of(record: Record) -> str:
    return fingerprint([record.data.model_dump_json(), len(record.decisions)])
