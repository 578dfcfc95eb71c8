"""What a deployment's form asks for, and how any flow refuses a request."""

from collections.abc import Sequence
from inspect import Parameter, Signature
from logging import LogRecord, getLogger
from pathlib import Path
from typing import Any

from prefect.client.schemas.objects import FlowRun, State
from prefect.context import FlowRunContext
from prefect.runtime import flow_run
from prefect.states import Failed

from robot_flywheel.config.settings import SETTINGS_FILE
from robot_flywheel.errors import Refused
from robot_flywheel.orchestration.events import announce_failure


def form_of(signature: Signature, required: Sequence[str]) -> Signature:
    """The required fields first, with no default, and the project, which is filled in, last."""
    given = signature.parameters
    fields = [given[name].replace(default=Parameter.empty) for name in required]
    fields += [one for name, one in given.items() if name not in (*required, "project")]
    return signature.replace(parameters=[*fields, given["project"]])


def was_asked_for() -> bool:
    """Whether this run came from a deployment, and not from its schedule."""
    run = _this_run()
    return run.deployment_id is not None and not run.auto_scheduled


def check_form(required: Sequence[str]) -> None:
    """Prefect lets a blank field through, and its form has a switch that turns off its checks."""
    run, values = _this_run(), flow_run.parameters
    blank = [name for name in required if name not in run.parameters or not values[name]]
    if blank and run.deployment_id:
        raise Refused(f"Nothing was done. Fill in: {', '.join(blank)}.")
    folder = Path(values.get("project", ".")).expanduser().resolve()
    if not (folder / SETTINGS_FILE).is_file():
        raise Refused(f"{folder} has no {SETTINGS_FILE}. Give the project's folder as `project`.")


def refused(refusal: Refused) -> State[Any]:
    """The run ends in a line, with no traceback. A caller in Python still gets the error."""
    if _this_run().auto_scheduled:  # nobody is looking, and it will recur
        announce_failure(flow_run.parameters.get("project", "."), [], str(refusal))
    getLogger("prefect.flow_runs").addFilter(_is_not_a_refusal)
    return Failed(name="Refused", message=" ".join(str(refusal).split()), data=refusal)


def _is_not_a_refusal(line: LogRecord) -> bool:
    """In a worker, the engine logs the error again as unexpected, with its traceback."""
    return not (line.exc_info and isinstance(line.exc_info[1], Refused))


def _this_run() -> FlowRun:
    context = FlowRunContext.get()
    assert context and context.flow_run
    return context.flow_run
