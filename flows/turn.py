"""What every flow does around its tasks: hold the lease, commit each result, and tell people."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Annotated

from prefect import get_run_logger
from pydantic import Field

from robot_flywheel import progress
from robot_flywheel.project.inbox import unread
from robot_flywheel.project.lease import Lease, hold
from robot_flywheel.project.publish import publish
from robot_flywheel.project.record import Record, Stage
from robot_flywheel.project.steps import stage_due
from robot_flywheel.project.transitions import Result, after_stage
from robot_flywheel.tasks.context import Context
from robot_flywheel.tasks.intake import read_inbox
from robot_flywheel.tracking.sync import catch_up

ProjectFolder = Annotated[str, Field(description="The folder that holds flywheel.yaml.")]


class Turn:
    """Each method does its step only if that step is due, so any flow may be run at any time."""

    def __init__(self, lease: Lease) -> None:
        self.lease, self.project = lease, lease.project

    @property
    def record(self) -> Record:
        return self.lease.record

    def read(self, door: str) -> None:
        if unread(self.project, self.record, [door]):
            record, summary = read_inbox(self.lease, door)
            self.commit(record, door, summary)

    def stage(self, stage: Stage, task: Callable[[Context], Result]) -> None:
        began = datetime.now(UTC)
        if stage_due(self.record, began) == stage:
            result = task(Context(self.project, self.record, stage, began))
            span = began, datetime.now(UTC)
            record = after_stage(self.record, stage, result, self.project.objects, span)
            self.commit(record, f"{stage}, {result.status}", result.summary)

    def commit(self, record: Record, what: str, summary: str) -> None:
        self.lease.commit(record)
        self.publish()
        get_run_logger().info("%s: %s", what, summary)
        progress.say(what, summary)

    def publish(self) -> None:
        if self.record.unpublished is not None:
            publish(self.lease)


_within = threading.local()


@contextmanager
def turn_on(project: str) -> Iterator[Turn]:
    """The outermost flow also brings MLflow up to date, whether or not its work succeeded."""
    outermost = not getattr(_within, "flow", False)
    with hold(project) as lease:
        _within.flow = True
        try:
            turn = Turn(lease)
            turn.publish()
            yield turn
        finally:
            if outermost:
                _within.flow = False
                catch_up(lease.project, lease.record)
