"""What makes a function a stage: a task that reports what it could not do."""

import sys
from collections.abc import Callable
from functools import wraps
from typing import Generic, ParamSpec, TypeVar

from robot_flywheel.errors import Unsupported
from robot_flywheel.robot.adapter_pool import reusing_adapters
from robot_flywheel.sim import divergence
from robot_flywheel.stage.context import Context
from robot_flywheel.state.transitions import Result

P = ParamSpec("P")
R = TypeVar("R")


class Task(Generic[P, R]):
    """A Prefect task in a flow run. Elsewhere it is a plain call, which does not load Prefect."""

    def __init__(self, fn: Callable[P, R], name: str, run_name: str | None = None) -> None:
        self.fn, self.name, self._run_name = fn, name, run_name

    def __call__(self, *arguments: P.args, **options: P.kwargs) -> R:
        context = sys.modules.get("prefect.context")
        if context and context.FlowRunContext.get():
            return self._in_prefect()(*arguments, **options)
        return self.fn(*arguments, **options)

    def _in_prefect(self) -> Callable[P, R]:
        """The record says what is finished, so Prefect neither caches nor stores a result."""
        from prefect import task
        from prefect.cache_policies import NO_CACHE

        return task(
            name=self.name,
            task_run_name=self._run_name,
            cache_policy=NO_CACHE,
            persist_result=False,
        )(self.fn)


def task(name: str, run_name: str | None = None) -> Callable[[Callable[P, R]], Task[P, R]]:
    return lambda function: Task(function, name, run_name)


def stage_task(function: Callable[[Context], Result]) -> Task[[Context], Result]:
    return Task(_guarded(function), function.__name__.replace("_", " "))


def _guarded(stage: Callable[[Context], Result]) -> Callable[[Context], Result]:
    """A stage that a seam cannot serve is skipped. One that simulates says how much diverged."""

    @wraps(stage)
    def counted(context: Context) -> Result:
        with divergence.tallied() as episodes, reusing_adapters():
            try:
                result = stage(context)
            except Unsupported as reason:
                result = Result("skipped", str(reason), code="unsupported")
        if not (diverged := episodes[True]):
            return result
        return result.adding(
            warnings={"diverged": divergence.describe(diverged, episodes.total())},
            metrics={"diverged_episodes": diverged},
        )

    return counted
