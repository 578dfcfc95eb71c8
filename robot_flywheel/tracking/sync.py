"""Whether MLflow is behind the record, found without importing it."""

import os

from robot_flywheel import progress
from robot_flywheel.errors import FlywheelError
from robot_flywheel.project.project import Project, fingerprint
from robot_flywheel.project.record import Record

_MARK = "mirrored"


def tracking_uri(project: Project) -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or local_uri(project)


def local_uri(project: Project) -> str:
    return f"sqlite:///{project.scratch / 'mlflow.db'}"


def is_behind(project: Project, record: Record) -> bool:
    mark = project.scratch / _MARK
    return bool(record.cycles) and not (
        mark.exists() and mark.read_text() == _mark(project, record)
    )


def catch_up(project: Project, record: Record) -> None:
    """The store is the truth, so a failure here loses nothing and stops nothing."""
    if not is_behind(project, record):
        return
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "WARNING")
    from robot_flywheel.tracking.mirror import mirror

    try:
        project.scratch.mkdir(exist_ok=True)
        mirror(project, record, tracking_uri(project))
        (project.scratch / _MARK).write_text(_mark(project, record))
    except (FlywheelError, OSError) as error:
        progress.say("MLflow is behind", f"{error} The next `advance` will catch it up.")


def _mark(project: Project, record: Record) -> str:
    mirrored = record.model_dump_json(include={"id", "cycles", "releases", "deployment"})
    database = (project.scratch / "mlflow.db").exists()
    return fingerprint([tracking_uri(project), database, mirrored])
