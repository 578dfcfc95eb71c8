"""How flows and their runs appear in Prefect."""

import inspect
from collections.abc import Callable
from datetime import UTC, datetime
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from prefect import Flow, flow
from prefect.runtime import flow_run
from prefect.utilities.callables import parameter_schema

from robot_flywheel.errors import Refused
from robot_flywheel.orchestration.forms import check_form, form_of, refused, was_asked_for

P = ParamSpec("P")
R = TypeVar("R")


def named_flow(function: Callable[P, R], required: tuple[str, ...] = ()) -> Flow[P, R]:
    """Named as its function is. The record holds the results, so Prefect stores none."""
    name = function.__name__.replace("_", "-")

    def run_name() -> str:
        if was_asked_for():  # the form had a field for it
            return str(flow_run.name)
        project = Path(flow_run.parameters.get("project", ".")).resolve().name
        return f"{name} {project} {datetime.now(UTC):%Y-%m-%d %H:%M}"

    @wraps(function)
    def run(*args: P.args, **kwargs: P.kwargs) -> Any:
        try:
            check_form(required)
            return function(*args, **kwargs)
        except Refused as refusal:
            return refused(refusal)

    made: Flow[P, R] = flow(name=name, flow_run_name=run_name, persist_result=False)(run)
    # `prefect deploy` draws the form from this. A call is bound by the function's own signature.
    made.__signature__ = form_of(inspect.signature(function), required)  # type: ignore[attr-defined]
    made.parameters = parameter_schema(made)
    return made


def decision_flow(*required: str) -> Callable[[Callable[P, R]], Flow[P, R]]:
    """A flow whose form needs these fields, so that Quick run asks for them and decides nothing."""
    return lambda function: named_flow(function, required)
