"""calibration.tar.xz holds what the release's `calibrate` wrote for a two-joint arm, with trees,
and what its `replay` then predicted for new.csv.
"""

import tarfile
from pathlib import Path

import numpy as np
import pytest

from tests.support import in_process


def test_a_calibration_that_the_release_wrote_predicts_what_it_did(tmp_path):
    with tarfile.open(Path(__file__).with_name("calibration.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    in_process("replay", "fit", "new.csv", "--out", "now", cwd=tmp_path)
    in_process("replay", "fit", "new.csv", "--out", "physics", "--physics-only", cwd=tmp_path)
    then, now, physics = (
        np.loadtxt(tmp_path / folder / "new.csv", delimiter=",", skiprows=1)
        for folder in ("predicted", "now", "physics")
    )
    assert now == pytest.approx(then, abs=1e-4)
    assert np.abs(physics - then).max() > 0.003
