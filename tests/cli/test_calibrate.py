"""`flywheel calibrate`, `replay` and `excite` on plain files."""

import numpy as np
import pytest

from tests.calibration.mjcf_robots import GIVEN, TRUE, arm, logged, waves, write
from tests.cells.test_shape import MESH
from tests.support import flywheel, in_process

pytestmark = pytest.mark.slow


def log(path, seed):
    """Two episodes, with rows missing, from a sensor with an error that no parameter explains."""
    commands = [waves(seed + i, 10) for i in range(2)]
    states = np.vstack([logged(arm(TRUE), one, late=1) for one in commands])
    states[:, 1] += 0.01 * np.sin(9 * states[:, 1])
    kept = np.arange(1000) % 97 != 50
    columns = {
        "timestamp": (5 + np.arange(1000) / 50)[kept],
        "episode": np.repeat([3, 4], 500)[kept],
    }
    return write(path, np.vstack(commands)[kept], states[kept], ("SHOULDER", "Elbow"), **columns)


def read(path):
    return np.loadtxt(path, delimiter=",", skiprows=1)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("calibrate")
    (folder / "arm.xml").write_text(arm(GIVEN))
    log(folder / "log.csv", 100)
    answer = flywheel("calibrate", "arm.xml", "log.csv", "--out", "fit", "--json", cwd=folder).json
    assert answer["parameters"]["latency"]["value"] == 0.02
    assert answer["validation"]["residual_adopted"]
    assert (folder / answer["plots"][0]).read_bytes().startswith(b"\x89PNG")
    return folder


def test_replay_predicts_new_logs_from_their_first_rows_alone(folder):
    real = read(log(folder / "new.csv", 110))
    header, *lines = (folder / "new.csv").read_text().splitlines()
    first = np.diff(real[:, 1], prepend=0) != 0
    blank = [
        one if keep else one.rsplit(",", 2)[0] + ",,"
        for one, keep in zip(lines, first, strict=True)
    ]
    (folder / "blank.csv").write_text("\n".join([header, *blank]))
    flywheel("replay", "fit", "new.csv", "blank.csv", "--out", "full", cwd=folder)
    flywheel("replay", "fit", "new.csv", "--out", "plain", "--physics-only", cwd=folder)
    text = (folder / "full/new.csv").read_text()
    assert text.startswith(header) and text == (folder / "full/blank.csv").read_text()
    full, plain = read(folder / "full/new.csv"), read(folder / "plain/new.csv")
    assert np.array_equal(full[:, :4], real[:, :4])
    assert (full - real)[:, 4:].std() < (plain - real)[:, 4:].std() < 0.01


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("replay fit log.csv --out .", "would overwrite log.csv"),
        ("calibrate fit/calibrated.xml log.csv --out fit", "would overwrite"),
        ("calibrate arm.xml log.csv --out x --joints elbo", "Did you mean 'elbow'"),
    ],
)
def test_bad_input_is_refused(folder, command, cause):
    assert cause in flywheel(*command.split(), status=2, cwd=folder).stderr


def test_excite_writes_a_log(folder):
    flywheel("excite", "arm.xml", "--out", "routine.csv", "--seconds", 10, cwd=folder)
    assert (folder / "routine.csv").read_text().startswith("timestamp,action.a,action.b,observ")
    assert read(folder / "routine.csv").shape == (501, 5)


def test_calibrating_again_leaves_only_the_new_assets_and_the_users_own(tmp_path):
    commands = waves(104, 4)
    write(tmp_path / "log.csv", commands, logged(arm(TRUE), commands))
    (assets := tmp_path / "fit/assets").mkdir(parents=True)
    (assets / "0-mine.obj").write_text(MESH)
    for name in ("old", "new"):
        (tmp_path / f"{name}.obj").write_text(MESH)
        mesh = f'<asset><mesh file="{name}.obj"/></asset><worldbody>'
        (tmp_path / "arm.xml").write_text(arm(GIVEN).replace("<worldbody>", mesh))
        in_process("calibrate", "arm.xml", "log.csv", "--out", "fit", cwd=tmp_path)
    assert sorted(one.name for one in assets.iterdir()) == ["0-mine.obj", "0-new.obj"]
