"""How much of a cycle's time goes to Prefect and MLflow.

    .venv/bin/python benchmarks/overhead.py FOLDER [--quick] [--cycles N] [--seed S]

It plays the demo in FOLDER, which must be new. Overhead is all the time in `advance` that is not
inside a task's own body, the record's commit or the drawing of a chart, so it takes in looking at
the inboxes too. Start-up is timed apart: the imports and MLflow's new database. Prefect takes part
only if PREFECT_API_URL names a server. MLflow is written in this process, so that it is timed:
`flywheel demo` writes it from another.
"""

import argparse
import threading
import time
from collections import Counter
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

from robot_flywheel.demo.demo import Demo, Setup
from robot_flywheel.orchestration import session
from robot_flywheel.sim_site.description import site_for
from robot_flywheel.state.lease import Lease
from robot_flywheel.state.record import STAGES
from robot_flywheel.tasks.monitor import monitor_production
from robot_flywheel.tasks.read_inbox import read_inbox
from robot_flywheel.tasks.report import leave_report
from robot_flywheel.tracking.sync import warm_up

COMMIT, MLFLOW, PREFECT = "the record's commit", "MLflow", "Prefect, and the rest of advance"
SITE, CHARTS = "the simulated site", "drawing charts for MLflow"


class Clock:
    """Each second of the main thread goes to the innermost call that is timed."""

    def __init__(self) -> None:
        self.seconds, self.calls, self._inside = Counter[str](), Counter[str](), list[str]()

    def time(self, owner: object, attribute: str, name: str) -> None:
        function: Callable[..., Any] = getattr(owner, attribute)

        @wraps(function)
        def timed(*arguments: Any, **options: Any) -> Any:
            if threading.current_thread() is not threading.main_thread():
                return function(*arguments, **options)
            self._inside.append(name)
            began = time.perf_counter()
            try:
                return function(*arguments, **options)
            finally:
                took = time.perf_counter() - began
                self.seconds[self._inside.pop()] += took
                self.calls[name] += 1
                self.seconds.subtract(dict.fromkeys(self._inside[-1:], took))

        setattr(owner, attribute, timed)


def instrumented(demo: Demo) -> Clock:
    from robot_flywheel.tracking import mirror

    clock = Clock()
    for one in (*map(session.task_of, STAGES), read_inbox, monitor_production, leave_report):
        clock.time(one, "fn", one.name)
    for owner, attribute in ((Lease, "commit"), (session, "publish"), (session, "after_stage")):
        clock.time(owner, attribute, COMMIT)
    clock.time(mirror, "mirror", MLFLOW)
    for attribute in ("draw", "draw_trend"):
        clock.time(mirror, attribute, CHARTS)
    clock.time(demo, "advance", PREFECT)
    clock.time(demo, "answer", SITE)
    return clock


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--quick", action="store_true", help="one small cycle")
    parser.add_argument("--cycles", type=int, help="4, or 1 with --quick")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if options.folder.exists():
        parser.error(f"{options.folder} exists. A resumed demo would not be timed whole.")
    count = options.cycles or (1 if options.quick else 4)

    began = time.perf_counter()
    setup = Setup(seed=options.seed, quick=options.quick, site=site_for("pick-place"))
    demo = Demo(options.folder, setup)
    warm_up(demo.project)
    clock = instrumented(demo)
    start_up = time.perf_counter() - began
    for _ in range(count):
        demo.run_cycle()
    seconds, calls = clock.seconds.copy(), clock.calls.copy()
    demo.run(count)
    total, cycles = time.perf_counter() - began, seconds.total()

    print(f"{'':34}{'seconds':>8}{'share':>8}{'calls':>7}")
    for name, took in seconds.most_common():
        print(f"{name:34}{took:8.1f}{took / cycles:8.1%}{calls[name]:7}")
    overhead = seconds[PREFECT] + seconds[MLFLOW]
    print(
        f"\nTotal {total:.1f} s: start-up {start_up:.1f}, cycles {cycles:.1f}, and measuring the "
        f"true rates {total - start_up - cycles:.1f}.\n"
        f"Prefect and MLflow took {overhead:.1f} s: {overhead / cycles:.1%} of the cycles, "
        f"{(overhead + seconds[CHARTS]) / cycles:.1%} with the charts, and "
        f"{overhead / (cycles - seconds[SITE]):.1%} without the simulated site's work."
    )


if __name__ == "__main__":
    main()
