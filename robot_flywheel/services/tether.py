"""Runs a command until standard input closes, then stops it and all that it started.

The system closes a pipe however its owner ends, so not even `kill -9` leaves a server behind.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

GRACE_S = 15


def main(command: list[str]) -> int:
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL, process_group=0)

    def send(number: int) -> None:
        with suppress(ProcessLookupError):
            os.killpg(child.pid, number)

    def stop_when_released() -> None:
        os.read(sys.stdin.fileno(), 1)
        send(signal.SIGTERM)
        time.sleep(GRACE_S)
        send(signal.SIGKILL)

    signal.signal(signal.SIGTERM, lambda number, _: send(number))
    threading.Thread(target=stop_when_released, daemon=True).start()
    status = child.wait()
    send(signal.SIGKILL)
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
