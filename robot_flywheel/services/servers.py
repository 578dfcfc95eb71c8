"""A project's own Prefect and MLflow servers: on loopback, with their data in `.flywheel/`."""

import os
import socket
from contextlib import suppress

from robot_flywheel.errors import InputError
from robot_flywheel.services.process import Process
from robot_flywheel.state.project import Project
from robot_flywheel.tracking.sync import artifacts_of, local_uri

HOST = "127.0.0.1"

PREFECT_SERVER = {
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    # Kept in memory, a restart would lose the slot of the hourly run.
    "PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE": (
        "prefect.server.concurrency.lease_storage.filesystem"
    ),
}
_FOR_DEPLOYMENTS = (
    "CANCELLATION_CLEANUP",
    "CLEANUP_RECONCILER",
    "FOREMAN",
    "LATE_RUNS",
    "PAUSE_EXPIRATIONS",
    "REPOSSESSOR",
    "SCHEDULER",
)
_TEMPORARY = {f"PREFECT_SERVER_SERVICES_{name}_ENABLED": "false" for name in _FOR_DEPLOYMENTS} | {
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "50"
}
"""A server that lasts one command has no worker to serve, and nobody watching its tasks."""
MLFLOW_SERVER = {
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # unused, and gigabytes of memory
}


def address(port: int) -> str:
    return f"http://{HOST}:{port}"


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return listener.getsockname()[1]


def is_free(port: int) -> bool:
    with suppress(OSError), socket.create_server((HOST, port)):
        return True
    return False


def require_free(port: int, option: str) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise InputError(
            f"Port {port} cannot be used: {os.strerror(error.errno or 0).lower()}. "
            f"Choose another with {option}."
        ) from None


def start_prefect(project: Project, port: int, temporary: bool) -> Process:
    home = project.scratch / "prefect"
    env = PREFECT_SERVER | {
        "PREFECT_HOME": str(home),
        "PREFECT_API_URL": f"{address(port)}/api",
        "PREFECT_SERVER_UI_API_URL": "/api",
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home / "ui"),
        # By default any web page open in the user's browser could start runs.
        "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": address(port),
    }
    env, ui = (env | _TEMPORARY, "--no-ui") if temporary else (env, "--ui")
    command = ["robot_flywheel.services.prefect_server", "--host", HOST, "--port", str(port), ui]
    return Process("Prefect server", command, project.scratch, env)


def start_mlflow(project: Project, port: int) -> Process:
    """It shows the database that flows write directly, so nothing in it depends on a server."""
    command = [
        *("mlflow", "server", "--host", HOST, "--port", str(port), "--workers", "1"),
        *("--backend-store-uri", local_uri(project)),
        *("--default-artifact-root", artifacts_of(project).as_uri()),
        *("--no-serve-artifacts", "--uvicorn-opts", "--no-access-log"),
    ]
    return Process("MLflow server", command, project.scratch, MLFLOW_SERVER)
