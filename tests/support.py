"""What several packages' tests share."""

import csv
import fcntl
import hashlib
import io
import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import httpx
import pytest
import yaml

from robot_flywheel.cli.main import main
from robot_flywheel.evaluation.plans import read_key
from robot_flywheel.services.advancing import advance_project
from robot_flywheel.state.lease import hold

BIN = Path(sys.executable).parent
UNTRAINED = {
    "finetune": {"steps": 1},
    "pretrain": {"episodes": 5},
    "evaluation": {"sim_episodes": 5},
}
"""For tests that pass through training and are about something else."""
UNCALIBRATED = {"calibration": {"enabled": False}}
"""The same for calibration, which takes longer."""
NO_HOLDOUT_CHECKS = {"holdout": {"enabled": False}, "control": {"enabled": False}}
"""For tests of a later check, with a fault that held-out corrections would show first."""


def flywheel(*arguments, status=0, **options):
    """Run the command as a user would. With --json, its answer is in `.json`."""
    command = [BIN / "flywheel", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    return _checked(done, status)


def in_process(*arguments, status=0, cwd="."):
    """As `flywheel`, without the seconds that a new interpreter spends on imports."""
    command, out, err = ["flywheel", *map(str, arguments)], io.StringIO(), io.StringIO()
    with (
        patch.object(sys, "argv", command),
        patch.dict(os.environ),
        chdir(cwd),
        redirect_stdout(out),
        redirect_stderr(err),
        pytest.raises(SystemExit) as ended,
    ):
        main()
    done = subprocess.CompletedProcess(command, ended.value.code, out.getvalue(), err.getvalue())
    return _checked(done, status)


def _checked(done, status):
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    done.json = json.loads(done.stdout) if "--json" in done.args else None
    return done


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if found := condition():
                return found
        time.sleep(0.2)
    raise TimeoutError(f"still waiting after {seconds} s")


@contextmanager
def running_prefect(home):
    port = free_port()
    start = [sys.executable, "-m", "robot_flywheel.services.prefect_server"]
    command = [*start, "--host", "127.0.0.1", "--port", str(port)]
    env = os.environ | {"PREFECT_HOME": str(home)}
    with (home / "log").open("w") as log:
        server = subprocess.Popen(
            [*command, "--no-ui", "--no-services"], env=env, stdout=log, stderr=log
        )
    try:
        until(lambda: httpx.get(f"http://127.0.0.1:{port}/api/health").is_success)
        yield f"http://127.0.0.1:{port}/api"
    finally:
        server.terminate()
        server.wait()


def contents(folder):
    """Every file of a project by its digest, less local servers' own files."""
    return {
        str(path.relative_to(folder)): hashlib.sha256(path.read_bytes()).hexdigest()
        for path in sorted(folder.rglob("*"))
        if path.is_file() and ".flywheel" not in path.parts
    }


def edit_settings(folder, **sections):
    file = folder / "flywheel.yaml"
    settings = yaml.safe_load(file.read_text())
    for name, value in sections.items():
        settings[name] = settings.get(name, {}) | value if isinstance(value, dict) else value
    file.write_text(yaml.safe_dump(settings, sort_keys=False))


def refreeze(project, **sections):
    """As if the open cycle had opened with these settings."""
    edit_settings(project.folder, **sections)
    with hold(project.folder) as lease:
        settings = project.objects.put(lease.project.settings.model_dump_json().encode())
        lease.commit(lease.record.with_cycle(lease.record.cycles[-1].but(settings=settings)))


def rows_of(sheet):
    with open(sheet, encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def fill_in(source, target, answer):
    """Copy a sheet, with `answer(number, row)` giving each row's new cells."""
    rows = rows_of(source)
    with open(target, "w", newline="") as stream:
        writer = csv.DictWriter(stream, list(rows[0]))
        writer.writeheader()
        writer.writerows(row | answer(number, row) for number, row in enumerate(rows))
    return target


def deciding_stage(project):
    """The result that settled the latest cycle."""
    cycle = project.record().cycles[-1]
    return cycle.stages[cycle.decided_by]


def ruling(project):
    """The gate's, as the stage that settled the latest cycle stored it."""
    verdict = project.objects.get(deciding_stage(project).outputs["verdict.json"])
    return json.loads(verdict)["ruling"]


def vetoes(project):
    """The guards that vetoed the latest cycle's candidate, by name."""
    return {one["name"]: one for one in ruling(project)["guards"] if one["state"] == "vetoed"}


def tie_the_trials(demo):
    """Made-up outcomes: both succeed in all but three scenes, so a canary is worth running."""
    sheet = demo.folder / "outbox/trials/cycle-1/trials.csv"
    arms = read_key(demo.project.store, sheet.parent.name)
    fill_in(
        sheet,
        demo.folder / "inbox/outcomes/tie.csv",
        lambda number, row: {"outcome": number >= 6 or arms[row["policy"]] == "v2"},
    )
    return advance_project(demo.folder)


def copy_project(source, target):
    return shutil.copytree(source, target, ignore=shutil.ignore_patterns(".flywheel"))


@dataclass
class PlayedDemo:
    demo: object
    result: object
    copies: dict

    def resumed(self, awaited, folder):
        return type(self.demo)(copy_project(self.copies[awaited], folder), self.demo.setup)


def play_demo(root):
    """Of the processes that share `root`, the first plays it and the others wait for it."""
    from robot_flywheel.demo.demo import DemoResult, Setup
    from robot_flywheel.sim_site.description import default_site_file, load_site
    from tests.shared_demo import SharedDemo

    class Copied(SharedDemo):
        def answer(self, now):
            if not (root / now.waiting_for).exists():
                copy_project(self.folder, root / now.waiting_for)
            super().answer(now)

    setup = Setup(seed=7, quick=True, site=load_site(default_site_file("pick-place")))
    project, kept = root / "project", root / "result.json"
    root.mkdir(parents=True, exist_ok=True)
    with (root / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not kept.exists():
            kept.write_text(Copied(project, setup).run(1).model_dump_json())
    copies = {one.name: one for one in root.iterdir() if one.is_dir()} | {"nothing": project}
    result = DemoResult.model_validate_json(kept.read_text())
    return PlayedDemo(SharedDemo(project, setup), result, copies)
