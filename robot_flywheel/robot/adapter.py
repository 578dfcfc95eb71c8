"""Running an external checkpoint through its adapter, a program in any environment.

docs/policy.md states the protocol, and `adapters/serve.py` is its other end.
"""

import json
import os
import sys
import weakref
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from robot_flywheel import adapters
from robot_flywheel.episodes.channels import Channels
from robot_flywheel.episodes.episode import Mask
from robot_flywheel.episodes.policy import TASK, Decision
from robot_flywheel.errors import FlywheelError, Unsupported
from robot_flywheel.robot.adapter_pool import Loaded, give_back, take
from robot_flywheel.robot.pipe import Pipe

PROTOCOL = 1


class CannotRun(Unsupported):
    """The policy cannot be run here."""


class AdapterError(FlywheelError):
    """The adapter died, hung or broke the protocol."""


class Adapter(NamedTuple):
    command: tuple[str, ...]
    """Its arguments. The checkpoint's folder comes in the first message."""
    folder: Path = Path()
    """Where it runs. Checkpoints and its log go under `.flywheel/` there."""
    timeout_s: float = 300
    """For any one answer, including the one that follows loading."""

    @property
    def checkpoints(self) -> Path:
        return self.folder.absolute() / ".flywheel" / "checkpoints"

    @property
    def log(self) -> Path:
        return self.folder.absolute() / ".flywheel" / "logs" / "adapter.log"


def lerobot_adapter(python: str | None = None) -> Adapter:
    """For any LeRobot checkpoint. Like `init`, it looks at LEROBOT_PYTHON, then at this Python."""
    python = os.path.expanduser(python or os.environ.get("LEROBOT_PYTHON") or sys.executable)
    return Adapter((python, *(f"{adapters.FOLDER}/{one}.py" for one in ("serve", "lerobot_act"))))


class AdapterPolicy:
    """Its process ends with `close`, when the policy is dropped, or when this process dies.

    Within `reusing_adapters` it waits for its next use instead.
    """

    def __init__(
        self, adapter: Adapter, checkpoint: Path, channels: Channels, job: str, real: bool = True
    ) -> None:
        self._width, self._rows, self._job = len(channels.action.names), 0, job
        request = {
            "call": "load",
            "protocol": PROTOCOL,
            "checkpoint": str(checkpoint),
            "channels": channels.model_dump(mode="json"),
            "job": job,
            "real": real,
        }
        if not (loaded := take(key := (adapter, json.dumps(request)))):
            command, folder, timeout_s = adapter
            pipe = Pipe("The adapter", command, folder, timeout_s, adapter.log, AdapterError)
            loaded = Loaded(key, pipe, pipe.ask(request)[0])
        _, self._pipe, hello = loaded
        self._leave = weakref.finalize(self, give_back, loaded)
        if hello.get("protocol") != PROTOCOL:
            self._pipe.fail(
                f"speaks protocol {hello.get('protocol')}, and the flywheel {PROTOCOL}."
            )
        self.inputs: tuple[str, ...] = self._names(hello, "inputs")
        """The channels that it needs, each (B, n) float32."""
        self.cameras: tuple[str, ...] = self._names(hello, "cameras")
        """The pictures that it needs, each (B, height, width, 3) uint8, RGB."""
        self._takes_task = hello.get("takes_task") is True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def is_open(self) -> bool:
        """False once it has been closed, or has failed."""
        return self._leave.alive and self._pipe.is_open

    def close(self) -> None:
        self._leave()

    def reset(self, mask: Mask) -> None:
        self._rows = len(mask)
        self._ask({"call": "reset"}, {"mask": np.asarray(mask, bool)})

    def act(self, observations: Mapping[str, NDArray[Any]]) -> Decision:
        if lacking := [key for key in (*self.inputs, *self.cameras) if key not in observations]:
            raise CannotRun(f"The policy needs {' and '.join(lacking)}, which it was not given.")
        arrays: dict[str, NDArray[Any]] = {
            **{key: np.asarray(observations[key], "<f4") for key in self.inputs},
            **{key: np.asarray(observations[key], np.uint8) for key in self.cameras},
        }
        wanted = {
            "action": ("float32", [self._rows, self._width]),
            "confidence": ("float32", [self._rows]),
        }
        header: dict[str, Any] = {"call": "act"}
        if self._takes_task:
            tasks = observations.get(TASK, [""] * self._rows)
            header[TASK] = [str(one) or self._job for one in tasks]
        _, given = self._ask(header, arrays, wanted)
        if ((given["confidence"] < 0) | (given["confidence"] > 1)).any():
            self._pipe.fail("gave a confidence outside 0 to 1.")
        return Decision(given["action"], given["confidence"])

    def _ask(self, *call: Any) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        if not self._leave.alive:  # its process may be another policy's by now
            raise AdapterError("The adapter has ended.")
        return self._pipe.ask(*call)

    def _names(self, hello: dict[str, Any], key: str) -> tuple[str, ...]:
        names = hello.get(key)
        if not (isinstance(names, list) and all(isinstance(name, str) for name in names)):
            self._pipe.fail(f"gave {names!r} as its {key}, not a list of names.")
        return tuple(names)
