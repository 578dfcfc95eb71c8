from robot_flywheel import __version__
from tests.support import in_process


def test_version_needs_no_command_and_no_project(tmp_path):
    assert in_process("--version", cwd=tmp_path).stdout == f"robot-flywheel {__version__}\n"
