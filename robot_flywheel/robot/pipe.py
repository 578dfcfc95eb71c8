"""Calls to a program in any environment, over its standard input and output.

docs/policy.md states the messages' form, and `adapters/serve.py` is the other end.
"""

import json
import math
import os
import selectors
import time
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from robot_flywheel.errors import FlywheelError
from robot_flywheel.robot.child_process import ChildProcess

_LONGEST_HEADER = 1 << 20


class Pipe:
    """Its process ends with `close`, when it is dropped, or when this process dies."""

    def __init__(
        self,
        name: str,
        command: Sequence[str],
        folder: Path,
        timeout_s: float,
        log: Path | None,
        error: type[FlywheelError],
    ) -> None:
        """`name`, such as "The adapter", begins the message of each `error`."""
        self._name, self.timeout_s, self._log, self._error = name, timeout_s, log, error
        try:
            self._child = ChildProcess(command, folder, talks=True)
        except OSError as cause:
            raise error(
                f"{name} {command[0]} could not start: {cause.strerror}. Correct its command."
            ) from None
        self._stop, self._unread = weakref.finalize(self, self._child.stop), bytearray()
        assert self._child.process.stdin and self._child.process.stdout
        self._in, self._out = self._child.process.stdin, self._child.process.stdout
        os.set_blocking(self._in.fileno(), False)
        self._in_call = False

    @property
    def pid(self) -> int:
        return self._child.process.pid

    @property
    def is_open(self) -> bool:
        return self._stop.alive

    @property
    def is_ready(self) -> bool:
        """It runs, and no call was cut short."""
        return self._stop.alive and not self._in_call and self._child.process.poll() is None

    def close(self) -> None:
        self._stop()

    def ask(
        self,
        header: dict[str, Any],
        arrays: Mapping[str, NDArray[Any]] = {},
        wanted: Mapping[str, tuple[str, list[int]]] = {},
    ) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """`wanted` has the type and shape of each array of the answer."""
        if not self._stop.alive:
            raise self._error(f"{self._name} has ended.")
        self._deadline, self._in_call = time.monotonic() + self.timeout_s, True
        listed = [
            {"name": name, "dtype": array.dtype.name, "shape": array.shape}
            for name, array in arrays.items()
        ]
        line = json.dumps(header | {"arrays": listed}).encode() + b"\n"
        self._write(b"".join([line, *(array.tobytes() for array in arrays.values())]))
        answer = self._header()
        if "error" in answer:
            self.fail(f"failed at `{header['call']}`: {str(answer['error'])[:400].rstrip('.')}.")
        due = [{"name": name, "dtype": one[0], "shape": one[1]} for name, one in wanted.items()]
        if (found := answer.get("arrays", [])) != due:
            self.fail(f"gave the arrays {str(found)[:400]}, where {due} were due.")
        given = {name: self._array(*one) for name, one in wanted.items()}
        self._in_call = False
        return answer, given

    def fail(self, what: str) -> NoReturn:
        """End it. `what` follows its name."""
        self.close()
        if self._log:
            try:
                self._log.parent.mkdir(parents=True, exist_ok=True)
                self._log.write_text(self._child.log())
            except OSError:
                pass
            else:
                what += f" Its log is {self._log}."
        raise self._error(f"{self._name} {what}")

    def _array(self, dtype: str, shape: list[int]) -> NDArray[Any]:
        kind = np.dtype(dtype).newbyteorder("<")
        return np.frombuffer(self._take(kind.itemsize * math.prod(shape)), kind).reshape(shape)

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
            self.fail(f"printed {text!r} in place of an answer. Print to standard error only.")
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
        with selectors.PollSelector() as selector:  # one system call, where epoll takes four
            selector.register(pipe, event)
            while not selector.select(min(1, self._deadline - time.monotonic())):
                if self._child.process.poll() is not None:  # its own children hold the pipe open
                    self._died()
                if time.monotonic() > self._deadline:
                    self.close()
                    waited = f"gave no answer within {self.timeout_s:g} s, and was killed."
                    self.fail(waited + self._child.last_words())

    def _died(self) -> NoReturn:
        self._child.stop(patience_s=1)
        self.fail(f"{self._child.ending()}.{self._child.last_words()}")
