"""How long a working `advance` takes on a small project, from the shell and with no server.

    .venv/bin/python benchmarks/advance.py [COMMAND...] [--repeats N]

Each COMMAND is a `flywheel` command in quotes, such as ".venv/bin/flywheel". Several take turns,
and are compared with the first. Each starts its own pick-place project, to which this checkout's
simulated site delivers. Two kinds of `advance` are timed:

- light stages: it reads a delivery, monitors, collects, triages and writes a batch for annotators;
- a delivery: it reads another while the cycle is waiting for labels, and goes on waiting.
"""

import argparse
import json
import os
import resource
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import yaml

from robot_flywheel.sim_site.description import site_for
from robot_flywheel.sim_site.site import Site
from robot_flywheel.store.local import LocalStore

EPISODES = 60
SMALL = {
    "pretrain": {"episodes": 500, "steps": 2000},
    "triage": {"label_budget": 10, "correction_budget": 5},
    "evaluation": {"sim_episodes": 100},
}
KINDS = ("light stages", "a delivery")
# With bytecode, as an installed package has. An empty address means no server of the user's.
_UNSET = ("PYTHONDONTWRITEBYTECODE", "MLFLOW_TRACKING_URI", "FLYWHEEL_DASK_SCHEDULER")
ENV = {key: value for key, value in os.environ.items() if key not in _UNSET}
ENV["PREFECT_API_URL"] = ""


class Timing(NamedTuple):
    wall_s: float
    cpu_s: float
    """User and system, with the servers that it started."""


class SmallProject:
    def __init__(self, command: str, root: Path) -> None:
        self._command, self._root, self._folder = shlex.split(command), root, root / "project"
        if Path(self._command[0]).is_file():
            self._command[0] = os.path.abspath(self._command[0])
        root.mkdir()
        self._run("init", "project", "--cell", "pick-place")
        file = self._folder / "flywheel.yaml"
        settings = yaml.safe_load(file.read_text())
        settings |= {name: settings.get(name, {}) | values for name, values in SMALL.items()}
        file.write_text(yaml.safe_dump(settings, sort_keys=False))
        self._advance(until="recordings")
        shutil.copytree(self._folder, root / "pretrained")

    def measure(self) -> list[Timing]:
        """One for each of KINDS. The folder stays the same, since MLflow keeps absolute paths."""
        shutil.rmtree(self._folder)
        shutil.copytree(self._root / "pretrained", self._folder)
        site, timings = site_for("pick-place").but(episodes_per_quarter=EPISODES), []
        for quarter in (1, 2):
            stores = LocalStore(self._folder), LocalStore(self._folder / "site")
            Site(site, quarter, 0, *stores).produce()
            wall_s, cpu_s = time.perf_counter(), _children_cpu_s()
            status = self._advance(until="labels")
            timings.append(Timing(time.perf_counter() - wall_s, _children_cpu_s() - cpu_s))
            if status["episodes"] < quarter * EPISODES:
                sys.exit(f"The delivery was not read: {status['message']}")
        return timings

    def _advance(self, until: str) -> dict[str, Any]:
        status = self._run("advance", "--project", "project")
        if status["waiting_for"] != until:
            sys.exit(f"The cycle should be waiting for {until}: {status['message']}")
        return status

    def _run(self, *arguments: str) -> dict[str, Any]:
        command = [*self._command, *arguments, "--json"]
        done = subprocess.run(command, cwd=self._root, env=ENV, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{shlex.join(command)} failed:\n{done.stderr}")
        return json.loads(done.stdout)


def _children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    here = shlex.quote(str(Path(sys.executable).with_name("flywheel")))
    parser.add_argument("commands", metavar="COMMAND", nargs="*", default=[here])
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    timings: dict[tuple[int, str], list[Timing]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        projects = [
            SmallProject(command, Path(scratch, str(number)))
            for number, command in enumerate(options.commands)
        ]
        for _ in range(options.repeats):
            for number, project in enumerate(projects):
                for kind, timing in zip(KINDS, project.measure(), strict=True):
                    timings[number, kind].append(timing)

    medians = {key: Timing(*map(median, zip(*all_, strict=True))) for key, all_ in timings.items()}
    print(f"Medians of {options.repeats}, and their ratios to the first command's.")
    for number, command in enumerate(options.commands):
        print(command)
        for kind in KINDS:
            ours, first = medians[number, kind], medians[0, kind]
            print(
                f"  {kind:13}{ours.wall_s:6.1f} s ({ours.wall_s / first.wall_s:.2f})"
                f"{ours.cpu_s:8.1f} s of CPU ({ours.cpu_s / first.cpu_s:.2f})"
            )


if __name__ == "__main__":
    main()
