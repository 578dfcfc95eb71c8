"""How Prefect is set up before it is imported."""

import os

from robot_flywheel.project.project import Project

QUIET = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
}


def prepare_prefect(project: Project) -> None:
    """Use the server in `PREFECT_API_URL`, or else a temporary one with the project's database."""
    # Runs' logs go to the server. The terminal gets the product's own lines.
    defaults = QUIET | {"PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL"}
    if not os.environ.get("PREFECT_API_URL"):
        home = project.scratch / "prefect"
        home.mkdir(parents=True, exist_ok=True)
        os.environ["PREFECT_HOME"] = str(home)
        defaults |= {
            "PREFECT_SERVER_EPHEMERAL_ENABLED": "true",
            "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "120",
        }
    for name, value in defaults.items():
        os.environ.setdefault(name, value)
