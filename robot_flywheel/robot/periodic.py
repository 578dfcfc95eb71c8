"""Work that touches the store, kept off the thread that controls the robot."""

import logging
import threading
from collections.abc import Callable

from robot_flywheel.errors import FlywheelError
from robot_flywheel.redact import redacted

log = logging.getLogger("robot_flywheel.robot")


def why(error: Exception) -> str:
    plain = isinstance(error, FlywheelError)
    return str(error) if plain else redacted(f"{type(error).__name__}: {error}")


class WarnOnce:
    """Logs the first warning on each subject. A control loop would repeat it at every step."""

    def __init__(self) -> None:
        self._told: set[str] = set()

    def __call__(self, subject: str, message: str) -> None:
        if subject not in self._told:
            self._told.add(subject)
            log.warning("%s", message)


class PeriodicWorker:
    """Runs `work` again and again in a thread. A failure is logged once, and never raised."""

    def __init__(self, work: Callable[[], None], every_s: float, on_failure: str) -> None:
        self._work, self._every_s, self._on_failure = work, every_s, on_failure
        self._changed = threading.Condition()
        self._begun = self._ended = self._wanted = 0
        self._stopped = False
        self.problem: str | None = None
        """What went wrong in the last round."""
        # A daemon, since a store that hangs must not keep the program from ending.
        self._thread = threading.Thread(target=self._run, name="robot-flywheel", daemon=True)
        self._thread.start()

    def now(self, timeout_s: float = 0) -> bool:
        """Ask for a round that begins after this call. Returns whether it ended in time."""
        with self._changed:
            wanted = self._wanted = self._begun + 1
            self._changed.notify_all()
            return self._changed.wait_for(lambda: self._ended >= wanted, timeout_s)

    def has_run(self, timeout_s: float) -> bool:
        """Wait for the first round."""
        with self._changed:
            return self._changed.wait_for(lambda: self._ended > 0, timeout_s)

    def stop(self, timeout_s: float) -> None:
        with self._changed:
            self._stopped = True
            self._changed.notify_all()
        self._thread.join(timeout_s)

    def _run(self) -> None:
        while not self._stopped:
            with self._changed:
                self._begun += 1
            self._attempt()
            with self._changed:
                self._ended += 1
                self._changed.notify_all()
                self._changed.wait_for(
                    lambda: self._stopped or self._wanted > self._begun, self._every_s
                )

    def _attempt(self) -> None:
        try:
            self._work()
        except Exception as error:  # noqa: BLE001 - whatever it is, the robot carries on
            if self.problem is None:
                log.warning("%s %s", self._on_failure, why(error))
            self.problem = why(error)
        else:
            if self.problem:
                log.info("This has cleared: %s", self.problem)
            self.problem = None
