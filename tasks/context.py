"""What every stage is given."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cached_property, wraps

from prefect import Task, task
from prefect.cache_policies import NO_CACHE

from robot_flywheel.cells.registry import load_cell
from robot_flywheel.project.holdings import Holdings
from robot_flywheel.project.project import Project
from robot_flywheel.project.record import Awaited, Record, Stage, Wait
from robot_flywheel.project.transitions import Result
from robot_flywheel.sim import divergence
from robot_flywheel.sim.cell import Cell
from robot_flywheel.sim.scenes import seed_of


class Context:
    def __init__(self, project: Project, record: Record, stage: Stage, now: datetime) -> None:
        self.project, self.record, self.now = project, record, now
        self.cycle = record.cycles[-1]
        self.settings = project.settings_of(self.cycle)
        self.held = Holdings(project, record)
        self._last = self.cycle.stages.get(stage)

    @property
    def name(self) -> str:
        """Of the cycle's batch and of its trial plan."""
        return f"cycle-{self.cycle.number}"

    @property
    def candidate(self) -> str:
        assert self.cycle.candidate, "a cycle with no candidate ends before it is judged"
        return self.cycle.candidate

    @cached_property
    def cell(self) -> Cell | None:
        simulation = self.settings.simulation
        return (
            load_cell(simulation.cell, simulation.ranges, self.project.folder)
            if simulation
            else None
        )

    def seed(self, use: str) -> int:
        return seed_of(self.settings.seed, self.cycle.number, use)

    def output(self, stage: Stage, name: str) -> bytes | None:
        """What a stage of this cycle has stored."""
        result = self.cycle.stages.get(stage)
        digest = result and result.outputs.get(name)
        return self.project.objects.get(digest) if digest else None

    @property
    def overdue(self) -> bool:
        return bool(self._last and self._last.wait and self.now >= self._last.wait.deadline)

    def wait(
        self, awaited: Awaited, door: str | None, days: float, request: str | None = None
    ) -> Wait:
        """The deadline is set when a request is made, and later rounds keep it."""
        earlier = self._last.wait if self._last else None
        deadline = (
            earlier.deadline
            if earlier and earlier.request == request
            else self.now + timedelta(days)
        )
        return Wait(awaited=awaited, request=request, door=door, deadline=deadline)


def stage_task(function: Callable[[Context], Result]) -> Task[[Context], Result]:
    """The record says what is finished, so Prefect neither caches nor stores a result."""
    name = function.__name__.replace("_", " ")
    return task(name=name, cache_policy=NO_CACHE, persist_result=False)(_with_divergence(function))


def _with_divergence(stage: Callable[[Context], Result]) -> Callable[[Context], Result]:
    """Whatever a stage simulates, its result says how much of that diverged."""

    @wraps(stage)
    def counted(context: Context) -> Result:
        with divergence.tallied() as episodes:
            result = stage(context)
        if not (diverged := episodes[True]):
            return result
        return replace(
            result,
            summary=f"{result.summary} {divergence.told(diverged, episodes.total())}",
            metrics={**result.metrics, "diverged_episodes": diverged},
        )

    return counted
