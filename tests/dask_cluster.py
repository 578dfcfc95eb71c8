"""A real Dask cluster, started as a team would start one."""

import os
import subprocess
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from distributed import Client

from tests.support import BIN, free_port

_WITHHELD = ("AWS_", "PREFECT_", "MLFLOW_", "FLYWHEEL_")
_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster(NamedTuple):
    address: str
    client: Client
    scheduler: subprocess.Popen
    workers: dict[str, subprocess.Popen]
    """By address."""

    def finished(self):
        """How many pieces of work each living worker has done."""
        return self.client.run(lambda dask_worker: dask_worker.state.executed_count)


@contextmanager
def running_cluster(folder, workers):
    """Its processes work in `folder`, and know nothing of the store, Prefect or MLflow."""
    env = {name: value for name, value in os.environ.items() if not name.startswith(_WITHHELD)}
    env |= {"HOME": str(folder), "TMPDIR": str(folder)}
    with ExitStack() as stack:
        log = stack.enter_context((folder / "log").open("w"))

        def start(*arguments):
            command = [BIN / "dask", *map(str, arguments), *_LOOPBACK]
            process = subprocess.Popen(command, cwd=folder, env=env, stdout=log, stderr=log)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        port = free_port()
        address, scheduler = f"tcp://127.0.0.1:{port}", start("scheduler", "--port", port)
        started = [start("worker", address, "--nthreads", 2, "--no-nanny") for _ in range(workers)]
        client = stack.enter_context(Client(address, timeout=120, set_as_default=False))
        if workers:
            client.wait_for_workers(workers, timeout=120)
        by_pid = {process.pid: process for process in started}
        named = {worker: by_pid[pid] for worker, pid in client.run(os.getpid).items()}
        yield Cluster(address, client, scheduler, named)
