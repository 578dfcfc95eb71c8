"""Loading MLflow in a second process while the stages run. It takes as long as light stages do."""

import subprocess
import sys

from robot_flywheel.robot.process_group import ProcessGroup
from robot_flywheel.state.project import Project
from robot_flywheel.tracking.sync import catch_up, warm_up


class BackgroundMirror(ProcessGroup):
    """It serves one `catch_up`. Make it and stop it while holding the lease."""

    def __init__(self, project: Project) -> None:
        command = [sys.executable, "-P", "-m", __name__, str(project.folder)]
        pipe = subprocess.PIPE
        super().__init__(command, grace_s=5, bufsize=0, stdin=pipe, stdout=pipe)

    def catch_up(self) -> bool:
        """With the stored record. False if the process ended before it had tried."""
        assert self.process.stdin and self.process.stdout
        try:
            self.process.stdin.write(b"\n")
        except BrokenPipeError:
            return False
        return any(line == b"done\n" for line in self.process.stdout)


if __name__ == "__main__":
    project = Project(sys.argv[1])
    warm_up(project)
    if sys.stdin.readline():
        catch_up(project, project.record())
        print("done", flush=True)
