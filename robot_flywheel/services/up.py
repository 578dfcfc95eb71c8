"""A Prefect server, a worker and an MLflow server for one project, started and stopped together."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import NoReturn

from robot_flywheel import progress
from robot_flywheel.errors import FlywheelError, InputError
from robot_flywheel.redact import redacted
from robot_flywheel.services import environment, presence, servers
from robot_flywheel.services.process import Process, await_health
from robot_flywheel.state.lease import Busy, hold
from robot_flywheel.state.project import Project
from robot_flywheel.state.publish import publish
from robot_flywheel.tracking.sync import catch_up, is_behind, local_uri, prepare_mlflow


@dataclass(frozen=True)
class Services:
    prefect: str
    mlflow: str
    cycles: str | None
    """Their list in the project's own MLflow."""
    processes: tuple[Process, ...]

    def watch(self) -> NoReturn:
        """Raises when one of them stops."""
        while True:
            for process in self.processes:
                process.check()
            time.sleep(0.5)


@contextmanager
def services_for(project: Project, prefect_port: int, mlflow_port: int) -> Iterator[Services]:
    """A server that a variable or Prefect's profile names is used, and not started."""
    their_prefect = environment.given_prefect(prefect_port)
    their_mlflow = os.environ.get("MLFLOW_TRACKING_URI", "")
    own = presence.OwnServers(
        prefect=None if their_prefect else servers.address(prefect_port),
        mlflow=None if their_mlflow else servers.address(mlflow_port),
    )
    processes: list[Process] = []
    with presence.announced(project, own), ExitStack() as stack:

        def keep(process: Process) -> Process:
            stack.callback(process.stop)
            processes.append(process)
            return process

        _check_ports(own, prefect_port, mlflow_port)
        environment.set_defaults(environment.QUIET)
        starting: dict[str, Process] = {}
        cycles = None
        if their_prefect:
            environment.use_given_prefect(their_prefect)
        else:
            api = environment.use_own_prefect(project, servers.address(prefect_port))
            starting[api] = keep(servers.start_prefect(project, prefect_port, temporary=False))
        with progress.busy("Starting"):
            if own.mlflow:
                environment.set_defaults({"FLYWHEEL_MLFLOW_URL": own.mlflow})
                cycles = f"{own.mlflow}/{_fill_mlflow(project)}"
                starting[own.mlflow] = keep(servers.start_mlflow(project, mlflow_port))
            for url, server in starting.items():
                await_health(url, server)
            _register(project)
            # A worker that stops kills its runs at once, before they can tell anyone.
            stack.callback(keep(_start_worker(project)).stop_children)
        yield Services(
            own.prefect or _their_prefect_ui(),
            own.mlflow or redacted(their_mlflow).partition("?")[0],
            cycles,
            tuple(processes),
        )


def _check_ports(own: presence.OwnServers, prefect_port: int, mlflow_port: int) -> None:
    if own.prefect and own.prefect == own.mlflow:
        raise InputError(f"--prefect-port and --mlflow-port are both {prefect_port}. Change one.")
    if own.prefect:
        servers.require_free(prefect_port, "--prefect-port")
    if own.mlflow:
        servers.require_free(mlflow_port, "--mlflow-port")


def _fill_mlflow(project: Project) -> str:
    """Rebuild a deleted database before the server makes an empty one. Returns the cycles' page."""
    prepare_mlflow(project)
    from robot_flywheel.tracking.mirror import cycles_page

    if is_behind(project, project.record()):
        with suppress(Busy), hold(project.folder) as lease:
            publish(lease)  # the models take their limits from what robots are told
            catch_up(project, lease.record)
    with suppress(FlywheelError):  # a deleted experiment must not stop the schedules
        return cycles_page(project, local_uri(project))
    return ""


def _register(project: Project) -> None:
    command = ["robot_flywheel.services.registration", str(project.folder)]
    deploying = Process("registration", command, project.scratch)
    try:
        deploying.finish()
    finally:
        deploying.stop()


def _their_prefect_ui() -> str:
    """Prefect Cloud's is on another host than its API."""
    from prefect.settings import get_current_settings

    return redacted(str(get_current_settings().ui_url))


def _start_worker(project: Project) -> Process:
    from robot_flywheel.services.deployments import POOL

    command = ["prefect", "worker", "start", "--type", "process", "--pool", POOL]
    # Runs are started with `python`, which must be this one.
    env = {"PATH": os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])}
    return Process(
        "worker", [*command, "--work-queue", project.settings.name], project.scratch, env
    )
