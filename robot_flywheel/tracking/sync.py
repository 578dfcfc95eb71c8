"""Whether MLflow is behind the record, found without importing it."""

import fcntl
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any

from robot_flywheel import progress
from robot_flywheel.errors import FlywheelError
from robot_flywheel.redact import redacted
from robot_flywheel.schema import Frozen
from robot_flywheel.state.project import Project, fingerprint
from robot_flywheel.state.record import Record
from robot_flywheel.state.report_file import REPORTS
from robot_flywheel.store.base import Missing
from robot_flywheel.store.project_file import PROJECT_FILE
from robot_flywheel.tracking.database import relocate, revision_of, upgrade

REPORT = "report.html"
_MARK, _DATABASE = "mirrored.json", "mlflow.db"
_DATABASES = ("sqlite", "postgresql", "mysql", "mssql")
CLIENT_DEFAULTS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    # Its own defaults retry for minutes. The next `advance` is the better retry.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
}


class _Mark(Frozen):
    """What was last mirrored from this machine."""

    format_version: int = 1
    state: str = ""
    outline: str = ""
    """As `state`, less the figures of an open cycle that change with every delivery."""
    pages: dict[int, str] = {}
    """Each cycle's page in MLflow's UI."""


def tracking_uri(project: Project) -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or local_uri(project)


def local_uri(project: Project) -> str:
    return f"sqlite:///{project.scratch / _DATABASE}"


def artifacts_of(project: Project) -> Path:
    """For a database that is written directly. A server keeps artifacts where it likes."""
    return project.scratch / "artifacts"


def is_served(uri: str) -> bool:
    return uri.startswith(("http", "databricks"))


def prepare_mlflow(project: Project) -> None:
    """Before MLflow is imported or written to. It may have been upgraded, or the project moved."""
    project.scratch.mkdir(exist_ok=True)
    for name, value in CLIENT_DEFAULTS.items():
        os.environ.setdefault(name, value)
    from sqlalchemy.exc import SQLAlchemyError

    database, uri = project.scratch / _DATABASE, tracking_uri(project)
    artifacts, ending = artifacts_of(project), f"/{project.scratch.name}/artifacts"
    try:
        upgrade(database)
        if database.exists():
            relocate(local_uri(project), artifacts, ending)
        elif uri == local_uri(project):
            (project.scratch / _MARK).unlink(missing_ok=True)
        if uri != local_uri(project) and uri.startswith(_DATABASES):
            relocate(uri, artifacts, ending, project.settings.name)
    except (sqlite3.Error, SQLAlchemyError, ImportError) as error:
        raise FlywheelError(f"MLflow's database could not be opened: {error}") from None


def warm_up(project: Project) -> None:
    """The slow part of a first `catch_up`. If it fails, `catch_up` fails too, and says why."""
    with suppress(Exception), _alone(project):
        prepare_mlflow(project)
        import_module("robot_flywheel.tracking.mirror")
        from mlflow import MlflowClient

        MlflowClient(uri := tracking_uri(project), uri)


def cycle_page(project: Project, cycle: int | None) -> str | None:
    return _read_mark(project).pages.get(cycle or 0)


def report_page(project: Project, cycle: int | None) -> str | None:
    page = cycle_page(project, cycle)
    return page and page.replace("?", f"/artifacts/{REPORT}?")


def is_behind(project: Project, record: Record) -> bool:
    return bool(record.cycles) and _read_mark(project).state != _state(project, record)


def can_lag(project: Project, record: Record) -> bool:
    """Whether MLflow is the project's own file, and lacks at most a waiting cycle's figures.

    Loading MLflow takes longer than reading a delivery. So while no server shows that file, such
    figures wait for the stage to end.
    """
    if os.environ.get("MLFLOW_TRACKING_URI"):
        return False
    return _read_mark(project).outline == _outline(project, record)


def catch_up(project: Project, record: Record) -> None:
    """The store is the truth, so a failure here loses nothing and stops nothing."""
    if not is_behind(project, record):
        return
    try:
        with _alone(project):
            prepare_mlflow(project)
            from robot_flywheel.tracking.mirror import mirror

            pages = mirror(project, record, tracking_uri(project))
            state, outline = _state(project, record), _outline(project, record)
            mark = _Mark(state=state, outline=outline, pages=pages)
            (project.scratch / _MARK).write_text(mark.model_dump_json())
    except (FlywheelError, OSError) as error:
        progress.say("MLflow is behind", redacted(f"{error} Every `advance` tries again."))


@contextmanager
def _alone(project: Project) -> Iterator[None]:
    """A background mirror may be writing without the lease, and two writers would double runs."""
    project.scratch.mkdir(exist_ok=True)
    with (project.scratch / "mirror.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _read_mark(project: Project) -> _Mark:
    try:
        return _Mark.model_validate_json((project.scratch / _MARK).read_bytes())
    except (OSError, ValueError):  # absent or cut short: mirroring again does no harm
        return _Mark()


def _state(project: Project, record: Record) -> str:
    mirrored = {"id", "data", "cycles", "releases", "deployment", "decisions"}
    return _with_surroundings(project, record.model_dump_json(include=mirrored))


def _outline(project: Project, record: Record) -> str:
    stages = {"__all__": {"status": True, "wait": {"awaited", "request"}}}
    cycles = {"__all__": {"stages": stages, "conclusion": True, "closed_at": True}}
    shown: dict[str, Any] = {"id": True, "cycles": cycles, "deployment": True, "decisions": True}
    releases = [(one.version, one.grade.level, one.grade.unproven) for one in record.releases]
    return _with_surroundings(project, f"{record.model_dump_json(include=shown)} {releases}")


def _with_surroundings(project: Project, mirrored: str) -> str:
    database = project.scratch / _DATABASE
    mlflow = version("mlflow"), database, database.exists(), revision_of(database)
    reports = project.store.list(REPORTS)
    try:
        limits = project.store.get(PROJECT_FILE)
    except Missing:
        limits = b""
    return fingerprint([redacted(tracking_uri(project)), mlflow, mirrored, reports, limits])
