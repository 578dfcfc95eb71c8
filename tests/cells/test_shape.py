"""Which edits to a cell void its calibration."""

import shutil
from pathlib import Path

import pytest

from robot_flywheel.calibration.record import Calibration
from robot_flywheel.cells.registry import load_cell
from robot_flywheel.cells.templates import example

MESH = "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
UNMEASURED = {"robots": {}, "shown": (), "ranges": {}, "usual": {}}


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "line").joinpath("parts").mkdir(parents=True)
    source = Path(example.__file__)
    files = {
        "cell.py": source.read_text(),
        "cell.xml": '<mujoco><compiler meshdir="parts"/><include file="parts/all.xml"/></mujoco>',
        "parts/all.xml": '<mujoco><include file="parts/carriage.xml"/>'
        '<asset><mesh file="load.obj"/></asset></mujoco>',
        "parts/carriage.xml": source.with_suffix(".xml").read_text(),
        "parts/load.obj": MESH,
    }
    for name, text in files.items():
        (folder / name).write_text(text)
    return folder


def shape_in(folder):
    return load_cell("cell.py", folder=folder).shape


@pytest.mark.parametrize(
    ("file", "old", "new", "holds"),
    [
        ("parts/carriage.xml", 'damping="4"', 'damping="9"', False),
        ("parts/load.obj", "v 0 0 1", "v 0 0 2", False),
        ("cell.py", "ctrl[:] = action", "ctrl[:] = 2 * action", False),
        ("cell.py", "GUARD_M = 0.03", "GUARD_M = 0.02", False),
        ("cell.py", "# What the policy", "\n    # All that the policy", True),
        ("cell.py", "Take noise from", "Get noise from", True),
        ("cell.py", "force = 40 *", "force = 45 *", True),
        ("cell.py", "Time ran out", "The time was up", True),
    ],
)
def test_a_calibration_holds_until_the_physics_is_edited(folder, file, old, new, holds):
    calibration, text = (
        Calibration(cell=shape_in(folder), **UNMEASURED),
        (folder / file).read_text(),
    )
    assert old in text
    (folder / file).write_text(text.replace(old, new))
    assert calibration.holds_for(shape_in(folder)) is holds


def test_moving_a_cell_changes_nothing(folder, tmp_path):
    assert shape_in(folder) == shape_in(shutil.copytree(folder, tmp_path / "moved"))


def test_a_version_1_calibration_holds_for_a_model_in_one_file():
    stored = Calibration(format_version=1, cell="pick-place 67c6a1bb5ff4b221", **UNMEASURED)
    assert stored.holds_for(load_cell("pick-place").shape)
    assert not stored.holds_for(load_cell("peg-insert").shape)
