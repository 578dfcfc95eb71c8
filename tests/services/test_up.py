import os
import socket
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from robot_flywheel.errors import FlywheelError
from robot_flywheel.operations.create import cell_settings, create_project
from robot_flywheel.services import presence
from robot_flywheel.services.process import Process
from tests.support import flywheel, free_port, until

ROOT = Path(__file__).parents[2]
WORKER = """
import os, signal, sys, time

if os.fork():
    os.wait()
else:
    signal.signal(signal.SIGTERM, lambda *_: (time.sleep(0.2), sys.exit("last words")))
    print("running", flush=True)
time.sleep(60)
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.delenv("PREFECT_API_URL", raising=False)
    return create_project(tmp_path / "cell", **cell_settings("pick-place"))


@pytest.mark.parametrize(("busy", "free"), [("prefect", "mlflow"), ("mlflow", "prefect")])
def test_a_busy_port_is_refused_before_anything_starts(project, busy, free):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        ports = f"--{busy}-port", port, f"--{free}-port", free_port()
        said = flywheel("up", *ports, cwd=project.folder, status=2).stderr
    assert f"Port {port} cannot be used: address already in use" in said
    assert f"--{busy}-port" in said
    assert not (project.scratch / "logs").exists()


def test_up_is_found_only_while_it_runs_and_runs_only_once(project):
    servers = presence.OwnServers(prefect="http://127.0.0.1:4200", mlflow=None)
    with presence.announced(project, servers):
        assert presence.running(project) == servers
        assert "already running" in flywheel("up", cwd=project.folder, status=2).stderr
    assert presence.running(project) is None


def test_an_unreachable_prefect_is_one_line_without_its_password(project):
    place = f"127.0.0.1:{free_port()}/api"
    env = os.environ | {"PREFECT_API_URL": f"http://ada:made-up-password@{place}"}
    (line,) = flywheel("advance", cwd=project.folder, env=env, status=1).stderr.splitlines()
    assert f"PREFECT_API_URL is http://{place}, but it cannot be reached" in line
    assert "made-up-password" not in line


def test_a_process_that_dies_is_named_with_its_log(tmp_path):
    process = Process("worker", ["no_such_module"], tmp_path)
    with pytest.raises(FlywheelError, match=r"The worker stopped with status 1\. See .*worker.log"):
        until(process.check)
    process.stop()
    assert "no_such_module" in process.log.read_text()


def test_a_server_does_not_outlive_a_killed_command(tmp_path):
    port = free_port()
    program = f"""
import pathlib, time
from robot_flywheel.services.process import Process
server = Process("server", ["http.server", "-b", "127.0.0.1", "{port}"], pathlib.Path.cwd())
time.sleep(60)
"""

    def refused():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) != 0

    with subprocess.Popen([sys.executable, "-c", program], cwd=tmp_path) as command:
        until(lambda: httpx.get(f"http://127.0.0.1:{port}").is_success, 30)
        command.kill()
    assert until(refused, 20)


def test_a_workers_runs_get_to_finish_before_it_is_stopped(tmp_path):
    (tmp_path / "worker.py").write_text(WORKER)
    worker = Process("worker", ["worker"], tmp_path, {"PYTHONPATH": f"{tmp_path}:{ROOT}"})
    try:
        until(lambda: "running" in worker.log.read_text(), 30)
        worker.stop_children()
        worker.check()
        assert "last words" in worker.log.read_text()
    finally:
        worker.stop()
