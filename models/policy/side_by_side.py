"""Several trainings at once. Each uses one thread, so the results are those of taking turns."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import TypeAlias

from threadpoolctl import threadpool_limits

from robot_flywheel import progress
from robot_flywheel.models.policy.train import TrainingRun, one_thread
from robot_flywheel.sim.rollout import cores

Job: TypeAlias = Callable[[Callable[[int], None] | None], TrainingRun]
"""`train` with every argument but `on_steps`."""


def side_by_side(jobs: Sequence[Job], steps: int) -> list[TrainingRun]:
    """Each job takes so many `steps`."""
    if len(jobs) == 1:
        return [jobs[0](None)]
    stopped = threading.Event()

    def on_steps(count: int) -> None:
        if stopped.is_set():
            raise CancelledError
        advance(count)

    # Each job limits the libraries' threads and restores them. Overlapping, they would restore
    # each other's limits, so the limits are set here for all.
    with (
        one_thread(),
        threadpool_limits(1, "blas"),
        progress.bar("Training", steps * len(jobs)) as advance,
        ThreadPoolExecutor(cores()) as pool,
    ):
        try:
            return list(pool.map(lambda job: job(on_steps), jobs))
        finally:  # or Ctrl-C would wait for every training to end
            stopped.set()
