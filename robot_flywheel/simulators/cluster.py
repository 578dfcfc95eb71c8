"""Running plain functions on a Dask cluster's workers.

They are not Prefect tasks. Hundreds of those stall Prefect, and a worker would need its address
and credentials. This way a worker talks to the scheduler alone.
"""

import os
import pickle
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextvars import ContextVar
from functools import cache
from importlib.metadata import version
from typing import TYPE_CHECKING, TypeVar

import cloudpickle

from robot_flywheel import __version__
from robot_flywheel.errors import FlywheelError, InputError

if TYPE_CHECKING:
    from distributed import Client, Future

SCHEDULER = "FLYWHEEL_DASK_SCHEDULER"
CONNECT_S = 5
NO_WORKERS_S = 120
"""Long enough for a worker to be restarted."""

_DECIDE_THE_ARRAYS = ("mujoco", "numpy", "onnxruntime", "scikit-learn", "torch")
_OR_HERE = f"or unset {SCHEDULER} to work on this machine."
_on_worker = ContextVar("on_worker", default=False)

Item = TypeVar("Item")
Answer = TypeVar("Answer")


def has_cluster() -> bool:
    """Work that is on a worker already stays there."""
    return bool(_address()) and not _on_worker.get()


def on_workers(function: Callable[[Item], Answer], items: Iterable[Item]) -> Iterator[Answer]:
    """Like `map`. What `function` carries is sent once, and a lost worker's items are redone."""
    with _connect() as client:
        import dask
        from distributed import KilledWorker

        try:
            # Sent as a task, which the scheduler can repeat. Scattered data dies with its worker.
            with dask.config.set({"distributed.admin.large-graph-warning-threshold": "2GB"}):
                packed = client.submit(bytes, cloudpickle.dumps(function), pure=False)
            futures = [
                client.submit(_work, packed, cloudpickle.dumps(item), _versions(), pure=False)
                for item in items
            ]
            while futures:
                yield pickle.loads(_await(client, futures.pop(0)))
        except KilledWorker:
            raise FlywheelError(
                f"The Dask workers at {_address()} keep dying on one piece of work. See their "
                f"logs and give them more memory, {_OR_HERE}"
            ) from None
        except (OSError, CancelledError) as error:
            raise FlywheelError(
                f"The Dask cluster at {_address()} was lost midway ({error}). Restart it, "
                + _OR_HERE
            ) from None


def _address() -> str:
    return os.environ.get(SCHEDULER, "").strip()


def _connect() -> "Client":
    try:
        from prefect_dask.client import PrefectDaskClient
    except ImportError:
        raise InputError(
            f"{SCHEDULER} is set, but Dask is not installed. Install robot-flywheel[dask], "
            + _OR_HERE
        ) from None
    try:
        return PrefectDaskClient(_address(), timeout=CONNECT_S, set_as_default=False)
    except (ValueError, TypeError) as error:
        raise InputError(
            f"{SCHEDULER} is {_address()!r}, which Dask cannot use ({error}). "
            "Write it as tcp://HOST:8786."
        ) from None
    except OSError:
        raise FlywheelError(
            f"{SCHEDULER} is {_address()}, but no Dask scheduler answers there. Start it, "
            + _OR_HERE
        ) from None


def _await(client: "Client", future: "Future") -> bytes:
    """Work may take hours, so the limit is on time without a worker."""
    staffed_at = time.monotonic()
    while True:
        try:
            # Even finished work can be lost, if its worker dies while it is being fetched.
            return future.result(timeout=NO_WORKERS_S if future.done() else 1)
        except TimeoutError:
            if future.status == "error":  # the work's own
                return future.result()
        if client.status != "running":
            raise ConnectionError("its scheduler stopped answering")
        if client.nthreads():
            staffed_at = time.monotonic()
        elif time.monotonic() - staffed_at > NO_WORKERS_S:
            raise FlywheelError(
                f"The Dask scheduler at {_address()} has had no worker for {NO_WORKERS_S} s. "
                f"Start one with `dask worker {_address()}`, {_OR_HERE}"
            )


def _work(function: bytes, item: bytes, versions: dict[str, str]) -> bytes:
    """On a worker. Dask sees only bytes, so it neither searches nor rebuilds what is in them."""
    for name, found in _versions().items():
        if found != versions[name]:
            raise FlywheelError(
                f"A Dask worker has {name} {found}, and the flow has {versions[name]}, so their "
                "results could differ. Install the same versions on both."
            )
    token = _on_worker.set(True)
    try:
        return pickle.dumps(pickle.loads(function)(pickle.loads(item)))
    finally:
        _on_worker.reset(token)


@cache
def _versions() -> dict[str, str]:
    """Less the build, such as +cpu: a worker may have a GPU that the flow's machine lacks."""
    libraries = {name: version(name).partition("+")[0] for name in _DECIDE_THE_ARRAYS}
    return {"robot-flywheel": __version__, **libraries}
