"""MLflow in a second process, which loads and writes while the stages run."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Self

from robot_flywheel.robot.process_group import ProcessGroup
from robot_flywheel.state.project import Project
from robot_flywheel.state.record import Record
from robot_flywheel.tracking.sync import catch_up, warm_up


class BackgroundMirror:
    """Use it in a `with` block. MLflow has the last record that was sent once the block ends."""

    def __init__(self, project: Project) -> None:
        self._project, self._sender = project, ThreadPoolExecutor(1)
        self._group: ProcessGroup | None = None
        self._latest: Record | None = None
        self._tried: Record | None = None

    def __enter__(self) -> Self:
        return self

    def start(self) -> None:
        """Loading takes as long as light stages do, so the sooner the better."""
        command = [sys.executable, "-P", "-m", __name__, str(self._project.folder)]
        pipe = subprocess.PIPE
        self._group = self._group or ProcessGroup(command, 5, stdin=pipe, stdout=pipe)

    def send(self, record: Record) -> None:
        self._latest = record
        if self._group:
            self._sender.submit(self._write, self._group.process, record)

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        is_stopping = bool(kind and not issubclass(kind, Exception))  # it catches up next time
        try:
            self._sender.shutdown(wait=not is_stopping, cancel_futures=is_stopping)
        finally:
            if self._group:
                self._group.stop()
                with suppress(BrokenPipeError), self._group.process:  # closes its pipes
                    pass
        # The process was never started, or it died.
        if self._latest and self._latest is not self._tried and not is_stopping:
            catch_up(self._project, self._latest)

    def _write(self, process: subprocess.Popen[bytes], record: Record) -> None:
        assert process.stdin and process.stdout
        if record is self._latest:
            process.stdin.write(record.model_dump_json().encode() + b"\n")
            process.stdin.flush()
            if b"done\n" in process.stdout:
                self._tried = record


if __name__ == "__main__":
    project = Project(sys.argv[1])
    warm_up(project)
    for line in sys.stdin.buffer:
        catch_up(project, Record.model_validate_json(line))
        print("done", flush=True)
