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
from robot_flywheel.services import tether

STARTUP_S = 180


class Process:
    def __init__(
        self, name: str, module: Sequence[str], folder: Path, env: Mapping[str, str] | None = None
    ) -> None:
        """`module` is what follows `python -m`. It runs in `folder`, and logs to its `logs/`."""
        self.name = name
        self.log = folder / "logs" / f"{name.lower().replace(' ', '-')}.log"
        self.log.parent.mkdir(parents=True, exist_ok=True)
        python = [sys.executable, "-P", "-m"]
        with self.log.open("a") as log:
            self._tether = subprocess.Popen(
                [*python, tether.__name__, *python, *module],
                cwd=folder,
                env={**os.environ, **(env or {})},
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,  # Ctrl-C reaches its owner, who stops things in order
            )

    def check(self) -> None:
        if self._tether.poll() is not None:
            raise self._ended()

    def finish(self) -> None:
        if self._tether.wait() != 0:
            raise self._ended()

    def stop(self) -> None:
        self._tether.communicate()

    def stop_children(self) -> None:
        """Send SIGTERM to the programs that this one started, and give them time to end."""
        children = []
        with suppress(psutil.NoSuchProcess):
            for program in psutil.Process(self._tether.pid).children():
                children += program.children()
        for child in children:
            with suppress(psutil.NoSuchProcess):
                child.terminate()
        psutil.wait_procs(children, tether.GRACE_S)

    def _ended(self) -> FlywheelError:
        status = self._tether.returncode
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
