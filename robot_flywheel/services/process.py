"""A program that runs in the background, with a log, for no longer than this process does."""

import os
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import httpx
import psutil

from robot_flywheel.errors import FlywheelError
from robot_flywheel.robot.process_group import ProcessGroup

STARTUP_S = 180
GRACE_S = 15


class Process(ProcessGroup):
    def __init__(
        self, name: str, module: Sequence[str], folder: Path, env: Mapping[str, str] | None = None
    ) -> None:
        """`module` is what follows `python -m`. It runs in `folder`, and logs to its `logs/`."""
        self.name = name
        self.log = folder / "logs" / f"{name.lower().replace(' ', '-')}.log"
        self.log.parent.mkdir(parents=True, exist_ok=True)
        with self.log.open("a") as log:
            super().__init__(
                [sys.executable, "-P", "-m", *module],
                GRACE_S,
                cwd=folder,
                env={**os.environ, **(env or {})},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def check(self) -> None:
        if self.process.poll() is not None:
            raise self._ended()

    def finish(self) -> None:
        if self.process.wait() != 0:
            raise self._ended()

    def stop_children(self) -> None:
        """Send SIGTERM to the programs that this one started, and give them time to end."""
        children = []
        with suppress(psutil.NoSuchProcess):
            children = psutil.Process(self.process.pid).children()
        for child in children:
            with suppress(psutil.NoSuchProcess):
                child.terminate()
        psutil.wait_procs(children, GRACE_S)

    def _ended(self) -> FlywheelError:
        status = self.process.returncode
        status = status if status >= 0 else 128 - status  # as a shell reports a signal
        return FlywheelError(f"The {self.name} stopped with status {status}. See {self.log}.")


def await_health(url: str, server: Process | None = None) -> None:
    """Wait for the local server at `url`, giving up at once if it is ours and has stopped."""
    deadline = time.monotonic() + STARTUP_S
    with httpx.Client(trust_env=False) as client:
        while time.monotonic() < deadline:
            if server:
                server.check()
            with suppress(httpx.TransportError):
                if client.get(f"{url}/health").is_success:
                    return
            time.sleep(0.2)
    raise FlywheelError(f"The server at {url} did not start within {STARTUP_S} s.")
