"""A user's program, with a log of what it prints."""

import os
import re
import signal
import subprocess
import threading
from collections.abc import Sequence
from pathlib import Path

from robot_flywheel.redact import redacted
from robot_flywheel.robot.process_group import ProcessGroup

GRACE_S = 5
LOG_HEAD, LOG_TAIL = 64_000, 192_000
"""The bytes that are kept from each end of what it prints."""


class ChildProcess(ProcessGroup):
    def __init__(self, command: Sequence[str], folder: Path, talks: bool = False) -> None:
        """Runs in `folder`, with no shell. Raises OSError if it cannot start.

        If it `talks`, its input and output are the caller's, and only its errors are logged.
        """
        pipe, nothing = subprocess.PIPE, subprocess.DEVNULL
        super().__init__(
            command,
            GRACE_S,
            bufsize=0,
            cwd=folder,
            env={**os.environ, "PYTHONUNBUFFERED": "1"},
            stdin=pipe if talks else nothing,
            stdout=pipe,
            stderr=pipe if talks else subprocess.STDOUT,
        )
        self._talks, self._lock = talks, threading.Lock()
        self._head, self._tail, self._printed = b"", b"", 0
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def stop(self, patience_s: float = 0) -> None:
        super().stop(patience_s)
        self._reader.join(GRACE_S)
        for stream in (self.process.stdin, self.process.stdout) if self._talks else ():
            assert stream
            stream.close()

    def ending(self) -> str:
        """How it ended, to follow its name."""
        status = self.process.returncode
        if status >= 0:
            return f"stopped with status {status}"
        hint = ", as when memory runs out" if -status == signal.SIGKILL else ""
        return f"was killed by signal {-status}{hint}"

    def log(self) -> str:
        """What it has printed, without secrets, and without the middle if that is long."""
        with self._lock:
            head, tail, printed = self._head, self._tail, self._printed
        if printed > len(head) + len(tail):
            # At the ends of lines: half a secret would not be recognised.
            head = b"".join(head.splitlines(keepends=True)[:-1])
            tail = b"".join(tail.splitlines(keepends=True)[1:])
            head += f"[{printed - len(head) - len(tail):,} bytes are left out]\n".encode()
        return redacted((head + tail).decode(errors="replace"))

    def last_words(self) -> str:
        """A sentence for an error message, or nothing."""
        _, crashed, stack = self.log().rpartition("Fatal Python error")
        if crashed and (frames := re.findall(r'File "([^<].*)", line (\d+)', stack)):
            own = [one for one in frames if "-packages" not in one[0]]
            return " It was at {}, line {}.".format(*(own or frames)[0])
        lines = [line.strip() for line in self.log().splitlines() if line.strip()]
        return f" It last printed: {lines[-1][-400:].rstrip('.')}." if lines else ""

    def _read(self) -> None:
        stream = self.process.stderr if self._talks else self.process.stdout
        assert stream
        with stream:
            while block := stream.read(1 << 16):
                with self._lock:
                    room = LOG_HEAD - len(self._head)
                    self._head += block[:room]
                    self._tail = (self._tail + block[room:])[-LOG_TAIL:]
                    self._printed += len(block)
