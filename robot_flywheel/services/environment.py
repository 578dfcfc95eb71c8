"""Which Prefect server a command uses, if any. Prefect reads this when it is first imported."""

import atexit
import os
import re
import sqlite3
from contextlib import closing, suppress
from urllib.parse import unquote

from robot_flywheel.errors import FlywheelError
from robot_flywheel.redact import redacted
from robot_flywheel.services.profile import NamedServer, profile_server
from robot_flywheel.state.project import Project

QUIET = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
}
PREFECT_PORT = 4200
OWN_AUTOMATION = "robot-flywheel: mark killed runs as crashed"
_LOGIN = re.compile(r"(?<=://)(.*)@")
_started = set[str]()
"""The temporary servers of this process, which need no second check."""


def needs_prefect(project: Project) -> bool:
    """Whether anyone would hear of a flow run. If not, a server costs more than the work."""
    from robot_flywheel.services import presence

    return bool(presence.running(project) or given_prefect() or _has_automations(project))


def _has_automations(project: Project) -> bool:
    """Those that people made under `flywheel up` must hear of events when it is not running too."""
    database = project.scratch / "prefect" / "prefect.db"
    with (
        suppress(sqlite3.DatabaseError),  # there is none, or it is half made
        closing(sqlite3.connect(f"{database.as_uri()}?mode=rw", uri=True, timeout=60)) as db,
    ):
        query = "SELECT 1 FROM automation WHERE enabled AND name != ?"
        return bool(db.execute(query, [OWN_AUTOMATION]).fetchall())
    return False


def prepare_prefect(project: Project) -> None:
    """Use the server in `PREFECT_API_URL`, of `flywheel up`, of the profile, or a temporary one."""
    from robot_flywheel.services import presence, servers
    from robot_flywheel.services.process import await_health

    # Runs' logs go to the server. The terminal gets the product's own lines.
    set_defaults(QUIET | {"PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL"})
    up = presence.running(project)
    if up and up.mlflow:
        set_defaults({"FLYWHEEL_MLFLOW_URL": up.mlflow})
    if up and up.prefect and not os.environ.get("PREFECT_API_URL"):
        await_health(use_own_prefect(project, up.prefect))
    elif given := given_prefect():
        if given.url not in _started:
            use_given_prefect(given)
    else:
        port = servers.free_port()
        api = use_own_prefect(project, servers.address(port))
        server = servers.start_prefect(project, port, temporary=True)
        atexit.register(server.stop)
        await_health(api, server)
        _started.add(api)


def given_prefect(own_port: int = PREFECT_PORT) -> NamedServer | None:
    """The server that the user chose. An empty `PREFECT_API_URL` chooses the project's own."""
    from robot_flywheel.services import servers

    if (url := os.environ.get("PREFECT_API_URL")) is not None:
        return NamedServer(url, "") if url else None
    if (found := profile_server()) is None:
        return None
    # Such a profile is how Prefect's own commands reach the server of `up`, which is not running.
    is_ours = found.url.replace("localhost", servers.HOST).startswith(
        f"{servers.address(own_port)}/api"
    )
    return None if is_ours and servers.is_free(own_port) else found


def ignore_profile() -> None:
    """For simulated runs, which do not belong on a team's server unless the variable says so."""
    set_defaults({"PREFECT_API_URL": ""})


def set_defaults(defaults: dict[str, str]) -> None:
    for name, value in defaults.items():
        os.environ.setdefault(name, value)


def use_own_prefect(project: Project, address: str) -> str:
    """Returns the address of its API. No profile applies, as it may hold another server's key."""
    for name in ("PREFECT_PROFILE", "PREFECT_PROFILES_PATH"):
        os.environ.pop(name, None)
    os.environ.update(PREFECT_HOME=str(project.scratch / "prefect"))
    os.environ.update(PREFECT_API_URL=f"{address}/api")
    return os.environ["PREFECT_API_URL"]


def use_given_prefect(server: NamedServer) -> None:
    """Fail now, in a line, if it would fail the first flow. Prefect reads its key by itself."""
    url = os.environ["PREFECT_API_URL"] = server.url
    if login := _LOGIN.search(url):  # Prefect prints its URL in logs and errors, but never this
        os.environ["PREFECT_API_AUTH_STRING"] = unquote(login[1])
        os.environ["PREFECT_API_URL"] = _LOGIN.sub("", url)

    import httpx
    from prefect.client.orchestration import get_client
    from prefect.settings import PREFECT_CLIENT_MAX_RETRIES, temporary_settings

    try:
        with temporary_settings({PREFECT_CLIENT_MAX_RETRIES: 0}):
            client = get_client(sync_client=True, httpx_settings={"timeout": 10})
            client.hello().json()
        return
    except httpx.HTTPStatusError as error:
        why = f"it answers with status {error.response.status_code}"
    except (httpx.TransportError, httpx.InvalidURL):
        why = "it cannot be reached"
    except ValueError:
        why = "it does not answer as Prefect's API does"
    raise FlywheelError(
        f"PREFECT_API_URL{server.source} is {redacted(url)}, but {why}. Check the server, the "
        "login and the address, or export PREFECT_API_URL='' to use the project's own server."
    )
