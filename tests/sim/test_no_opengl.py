"""A machine with no OpenGL, made by hiding its libraries from another process."""

import os
import subprocess
import sys

import pytest

LIBRARIES = ("libEGL.so", "libGL.so", "libGLX.so", "libOpenGL.so", "libOSMesa.so")
SCRIPT = """
from robot_flywheel.cells.registry import load_cell
from robot_flywheel.errors import FlywheelError
from robot_flywheel.sim.demonstrate import Expert
from robot_flywheel.sim.rollout import Run, staged
from robot_flywheel.sim.scenes import Scenes

blind, seeing = load_cell("pick-place"), load_cell("pick-place-vision")
scenes = Scenes.numbered(1, 100)
try:
    seeing.picture(staged(seeing, seeing.draw(scenes)))
except FlywheelError as error:
    print(error)
print(Run(blind, intervener=Expert())(blind.draw(scenes))[0].success)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="OpenGL is part of other systems")
@pytest.mark.parametrize("lacking", ["library", "driver"])
def test_the_message_names_the_packages_and_a_cell_without_a_camera_runs(tmp_path, lacking):
    for name in LIBRARIES:  # the loader gives up at an empty file
        for version in ("", ".0", ".1"):
            (tmp_path / f"{name}{version}").touch()
    place = "LD_LIBRARY_PATH" if lacking == "library" else "__EGL_VENDOR_LIBRARY_DIRS"
    env = {name: value for name, value in os.environ.items() if name != "MUJOCO_GL"}
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT],
        env=env | {place: str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    message, succeeded = done.stdout.splitlines()
    assert "apt-get install libegl1 libegl-mesa0 libgl1-mesa-dri libopengl0" in message
    assert succeeded == "True"
