"""What makes a function a stage: a Prefect task that reports what it could not do."""

from collections.abc import Callable
from functools import wraps

from prefect import Task, task
from prefect.cache_policies import NO_CACHE

from robot_flywheel.errors import Unsupported
from robot_flywheel.sim import divergence
from robot_flywheel.stage.context import Context
from robot_flywheel.state.transitions import Result


def stage_task(function: Callable[[Context], Result]) -> Task[[Context], Result]:
    """The record says what is finished, so Prefect neither caches nor stores a result."""
    name = function.__name__.replace("_", " ")
    return task(name=name, cache_policy=NO_CACHE, persist_result=False)(_guarded(function))


def _guarded(stage: Callable[[Context], Result]) -> Callable[[Context], Result]:
    """A stage that a seam cannot serve is skipped. One that simulates says how much diverged."""

    @wraps(stage)
    def counted(context: Context) -> Result:
        with divergence.tallied() as episodes:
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
