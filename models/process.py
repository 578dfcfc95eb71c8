"""Running the user's trainer."""

import shlex
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from robot_flywheel.config.external import filled
from robot_flywheel.errors import FlywheelError
from robot_flywheel.redact import redacted
from robot_flywheel.robot.adapter_pool import end_idle_adapters
from robot_flywheel.robot.child_process import ChildProcess
from robot_flywheel.state.lease import LeaseLost
from robot_flywheel.state.project import Project
from robot_flywheel.state.record import Record

LOG = "trainer.log"
LOOK_S = 3.0
"""How often the log on disk is brought up to date, and the lease looked at."""


class TrainerRun(NamedTuple):
    failure: str | None
    """Sentences that follow "The trainer"."""
    log: str
    seconds: float


def log_file(project: Project) -> Path:
    return project.scratch / "logs" / LOG


def run_trainer(project: Project, record: Record, **values: object) -> TrainerRun:
    """`values` fill its placeholders. It is killed if `record`'s holder loses the lease."""
    settings, began = project.settings.outside, time.monotonic()
    command = filled(settings.trainer, **values)
    heading = f"$ {shlex.join(map(redacted, command))}\n"
    end_idle_adapters()  # the trainer may need all of a GPU's memory
    try:
        child = ChildProcess(command, project.folder)
    except OSError as error:
        failure = redacted(f"could not start: {command[0]}: {error.strerror}.")
        _show(project, f"{heading}It {failure}\n")
        return TrainerRun(failure, f"{heading}It {failure}\n", 0)

    deadline = began + 3600 * settings.trainer_hours
    try:
        while child.process.poll() is None and (left := deadline - time.monotonic()) > 0:
            _show(project, heading + child.log())
            _check_lease(project, record)
            with suppress(subprocess.TimeoutExpired):
                child.process.wait(min(LOOK_S, left))
        late = child.process.poll() is None
    finally:
        child.stop()
        _show(project, log := heading + child.log())
    what = f"was killed after outside.trainer_hours, {settings.trainer_hours:g}" if late else None
    what = what or (child.ending() if child.process.returncode else None)
    return TrainerRun(what and f"{what}.{child.last_words()}", log, time.monotonic() - began)


def _show(project: Project, log: str) -> None:
    with suppress(OSError):  # the stage keeps the log in any case
        log_file(project).parent.mkdir(parents=True, exist_ok=True)
        log_file(project).write_text(log)


def _check_lease(project: Project, record: Record) -> None:
    try:
        holder = project.record().lease
    except FlywheelError:  # hours of training are not thrown away for a moment without the store
        return
    if record.lease and not (holder and holder.token == record.lease.token):
        raise LeaseLost(
            "Another process took over this project, to cancel or roll back or because this one "
            "had stalled. The trainer was stopped, and nothing stored was changed."
        )
