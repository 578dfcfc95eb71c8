"""How flows and their runs appear in Prefect."""

from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import ParamSpec, TypeVar

from prefect import Flow, flow
from prefect.runtime import flow_run

P = ParamSpec("P")
R = TypeVar("R")


def named_flow(function: Callable[P, R]) -> Flow[P, R]:
    """Named as its function is. The record holds the results, so Prefect stores none."""
    name = function.__name__.replace("_", "-")

    def run_name() -> str:
        project = Path(flow_run.parameters.get("project", ".")).resolve().name
        return f"{name} {project} {datetime.now(UTC):%Y-%m-%d %H:%M}"

    return flow(name=name, flow_run_name=run_name, persist_result=False)(function)
