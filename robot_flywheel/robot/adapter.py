"""Running an external checkpoint through its adapter, a program in any environment.

docs/policy.md states the protocol, and `adapters/serve.py` is its other end.
"""

import json
import os
import selectors
import time
import weakref
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, NoReturn, Self

import numpy as np
from numpy.typing import NDArray

from robot_flywheel.episodes.channels import Channels
from robot_flywheel.episodes.episode import Mask
from robot_flywheel.episodes.policy import TASK, Decision
from robot_flywheel.errors import FlywheelError, Unsupported
from robot_flywheel.robot.child_process import ChildProcess

PROTOCOL = 1
_LONGEST_HEADER = 1 << 20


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


class AdapterPolicy:
    """Its process ends with `close`, when the policy is dropped, or when this process dies."""

    def __init__(
        self, adapter: Adapter, checkpoint: Path, channels: Channels, job: str, real: bool = True
    ) -> None:
        self._adapter, self._width, self._unread = adapter, len(channels.action.names), bytearray()
        self._rows, self._job = 0, job
        try:
            self._child = ChildProcess(adapter.command, adapter.folder, talks=True)
        except OSError as error:
            raise AdapterError(
                f"The adapter {adapter.command[0]} could not start: {error.strerror}. "
                "Correct its command."
            ) from None
        self._stop = weakref.finalize(self, self._child.stop)
        assert self._child.process.stdin and self._child.process.stdout
        self._in, self._out = self._child.process.stdin, self._child.process.stdout
        os.set_blocking(self._in.fileno(), False)
        hello, _ = self._ask(
            {
                "call": "load",
                "protocol": PROTOCOL,
                "checkpoint": str(checkpoint),
                "channels": channels.model_dump(mode="json"),
                "job": job,
                "real": real,
            }
        )
        if hello.get("protocol") != PROTOCOL:
            self._fail(f"speaks protocol {hello.get('protocol')}, and the flywheel {PROTOCOL}.")
        self.inputs: tuple[str, ...] = self._names(hello, "inputs")
        """The channels that it needs, each (B, n) float32."""
        self.cameras: tuple[str, ...] = self._names(hello, "cameras")
        """The pictures that it needs, each (B, height, width, 3) uint8, RGB."""
        self._takes_task = hello.get("takes_task") is True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._stop()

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
        wanted = {"action": [self._rows, self._width], "confidence": [self._rows]}
        header: dict[str, Any] = {"call": "act"}
        if self._takes_task:
            tasks = observations.get(TASK, [""] * self._rows)
            header[TASK] = [str(one) or self._job for one in tasks]
        _, given = self._ask(header, arrays, wanted)
        if ((given["confidence"] < 0) | (given["confidence"] > 1)).any():
            self._fail("gave a confidence outside 0 to 1.")
        return Decision(given["action"], given["confidence"])

    def _names(self, hello: dict[str, Any], key: str) -> tuple[str, ...]:
        names = hello.get(key)
        if not (isinstance(names, list) and all(isinstance(name, str) for name in names)):
            self._fail(f"gave {names!r} as its {key}, not a list of names.")
        return tuple(names)

    def _ask(
        self,
        header: dict[str, Any],
        arrays: Mapping[str, NDArray[Any]] = {},
        wanted: Mapping[str, list[int]] = {},
    ) -> tuple[dict[str, Any], dict[str, NDArray[np.float32]]]:
        """`wanted` has the shape of each array of the answer."""
        if not self._stop.alive:
            raise AdapterError("The adapter has ended. Make a new policy.")
        self._deadline = time.monotonic() + self._adapter.timeout_s
        listed = [
            {"name": name, "dtype": array.dtype.name, "shape": array.shape}
            for name, array in arrays.items()
        ]
        line = json.dumps(header | {"arrays": listed}).encode() + b"\n"
        self._write(b"".join([line, *(array.tobytes() for array in arrays.values())]))

        answer = self._header()
        if "error" in answer:
            self._fail(f"failed at `{header['call']}`: {str(answer['error'])[:400].rstrip('.')}.")
        due = [{"name": name, "dtype": "float32", "shape": shape} for name, shape in wanted.items()]
        if (found := answer.get("arrays", [])) != due:
            self._fail(f"gave the arrays {str(found)[:400]}, where {due} were due.")
        return answer, {
            name: np.frombuffer(self._take(4 * int(np.prod(shape))), "<f4").reshape(shape)
            for name, shape in wanted.items()
        }

    def _header(self) -> dict[str, Any]:
        while b"\n" not in self._unread and len(self._unread) < _LONGEST_HEADER:
            self._read()
        line = self._take(self._unread.find(b"\n") + 1 or _LONGEST_HEADER)
        try:
            header = json.loads(line)
        except ValueError:
            header = None
        if not isinstance(header, dict):
            text = line.decode(errors="replace").strip()[:200]
            self._fail(f"printed {text!r} in place of an answer. Print to standard error only.")
        return header

    def _take(self, size: int) -> bytearray:
        while len(self._unread) < size:
            self._read()
        taken, self._unread = self._unread[:size], self._unread[size:]
        return taken

    def _read(self) -> None:
        self._await(self._out.fileno(), selectors.EVENT_READ)
        if not (block := os.read(self._out.fileno(), 1 << 16)):
            self._died()
        self._unread += block

    def _write(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            self._await(self._in.fileno(), selectors.EVENT_WRITE)
            try:
                rest = rest[os.write(self._in.fileno(), rest) :]
            except BrokenPipeError:
                self._died()

    def _await(self, pipe: int, event: int) -> None:
        with selectors.DefaultSelector() as selector:
            selector.register(pipe, event)
            while not selector.select(min(1, self._deadline - time.monotonic())):
                if self._child.process.poll() is not None:  # its own children hold the pipe open
                    self._died()
                if time.monotonic() > self._deadline:
                    self.close()
                    waited = f"gave no answer within {self._adapter.timeout_s:g} s, and was killed."
                    self._fail(waited + self._child.last_words())

    def _died(self) -> NoReturn:
        self._child.stop(patience_s=1)
        self._fail(f"{self._child.ending()}.{self._child.last_words()}")

    def _fail(self, what: str) -> NoReturn:
        self.close()
        try:
            self._adapter.log.parent.mkdir(parents=True, exist_ok=True)
            self._adapter.log.write_text(self._child.log())
        except OSError:
            raise AdapterError(f"The adapter {what}") from None
        raise AdapterError(f"The adapter {what} Its log is {self._adapter.log}.")
