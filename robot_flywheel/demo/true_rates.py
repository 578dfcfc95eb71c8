"""Measuring the simulated site's true rates on whichever core the flywheel leaves idle.

It is a process of the lowest priority. A thread would wait for the interpreter's lock just when a
core is free. The rates go in the site's notebook, and any that are missing are measured when read.
"""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from robot_flywheel.robot.child_process import ChildProcess
from robot_flywheel.sim_site.description import SiteDescription
from robot_flywheel.sim_site.site import Site
from robot_flywheel.state.project import Project
from robot_flywheel.store.local import LocalStore

NOTEBOOK = "stand-in"
"""The site's own folder in the demo's project."""


@contextmanager
def measuring(
    folder: Path, site: SiteDescription, seed: int, scenes: int
) -> Iterator[Callable[[int, str], None]]:
    """Yields a function that asks for a quarter's rate under a release, and returns at once."""
    arguments = folder, site.model_dump_json(), seed, scenes
    command = [sys.executable, "-P", "-m", __name__, *map(str, arguments)]
    child, asked = ChildProcess(command, Path.cwd(), talks=True), set()

    def ask(quarter: int, version: str) -> None:
        if (quarter, version) not in asked and child.process.stdin:
            asked.add((quarter, version))
            with suppress(BrokenPipeError):  # what stopped it is raised when the rate is read
                child.process.stdin.write(f"{quarter} {version}\n".encode())

    try:
        yield ask
    finally:
        child.stop()


def _serve(folder: str, site: str, seed: str, scenes: str) -> None:
    os.nice(19)
    if sys.platform == "linux":  # where a nice process still keeps a core for its whole turn
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    description, project = SiteDescription.model_validate_json(site), Project(Path(folder))
    stores = project.store, LocalStore(Path(folder) / NOTEBOOK)
    adapter = project.settings.outside.adapter_in(project.folder)
    for quarter, version in map(str.split, sys.stdin):
        there = Site(description, int(quarter), int(seed), *stores, adapter)
        there.true_success(version, int(scenes))


if __name__ == "__main__":
    _serve(*sys.argv[1:])
