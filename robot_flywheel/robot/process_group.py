"""A program that ends, with all that it started, when we stop it or when we die."""

import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

# It leads the process group. The system closes its input however we end, even by `kill -9`.
# PR_SET_PDEATHSIG would not do: only Linux has it, and it does not reach the program's children.
_WATCHDOG = """
import os, signal, sys, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
groups = [*map(int, sys.stdin.read().split()), 0]
for number, pause in ((signal.SIGTERM, float(sys.argv[1])), (signal.SIGKILL, 0)):
    for group in groups:
        try:
            os.killpg(group, number)
        except OSError:
            pass
    time.sleep(pause)
"""


class ProcessGroup:
    def __init__(self, command: Sequence[str], grace_s: float, **options: Any) -> None:
        """`options` are Popen's, and `grace_s` is the time from SIGTERM to SIGKILL.

        Raises OSError if it cannot start. Ctrl-C reaches only us, so we stop things in order.
        """
        self._grace_s = grace_s
        self._watchdog = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _WATCHDOG, str(grace_s)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        try:
            self.process = subprocess.Popen(command, process_group=self._watchdog.pid, **options)
        except OSError:
            self._watchdog.kill()
            self._watchdog.communicate()
            raise
        # A wrapper such as `timeout` moves into a group of its own, which has its process id.
        assert self._watchdog.stdin
        os.write(self._watchdog.stdin.fileno(), b"%d" % self.process.pid)

    def stop(self, patience_s: float = 0) -> None:
        """Give it that long, ask the whole group to end, then kill what is left. Safe to repeat."""
        if self._watchdog.returncode is not None:
            return
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(patience_s)
        self._signal(signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(self._grace_s)
        self._signal(signal.SIGKILL)
        self.process.kill()  # it may have left the group
        self.process.wait()
        self._watchdog.communicate()

    def _signal(self, number: int) -> None:
        for group in (self.process.pid, self._watchdog.pid):
            with suppress(ProcessLookupError, PermissionError):  # macOS refuses one of the dead
                os.killpg(group, number)
