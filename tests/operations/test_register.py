"""What `register` can see that robots could not run."""

import numpy as np
import pytest

from robot_flywheel.errors import FlywheelError, InputError
from robot_flywheel.operations.create import create_project
from robot_flywheel.operations.register import register
from robot_flywheel.state.lease import hold
from robot_flywheel.state.record import Deployment, ReleaseEntry
from robot_flywheel.store.local import LocalStore
from tests.external.linear import save
from tests.external.made_up import ADAPTER, CHANNELS, TRAINER, TRUE
from tests.robot.bench import release
from tests.support import edit_settings


@pytest.fixture
def folder(tmp_path):
    return create_project(tmp_path / "project", job="Job", channels=CHANNELS).folder


def registered(folder, checkpoint):
    with hold(folder) as lease:
        register(lease, checkpoint, "", "ada")
    return lease.record.deployment.production


def test_a_built_in_release_is_neither_registered_nor_replaced_unawares(folder, tmp_path):
    built_in = release(1, channels=CHANNELS)
    built_in.copy_to(LocalStore(tmp_path / "copy"))
    with hold(folder) as lease:
        put = lease.project.objects.put
        manifest = put(built_in.manifest.model_dump_json().encode())
        entry = ReleaseEntry(
            version="v1", cycle=1, digest=put(built_in.weights), manifest=manifest, checkpoint=""
        )
        lease.commit(lease.record.but(releases=[entry], deployment=Deployment(production="v1")))
    trained = save(tmp_path / "trained", TRUE)
    for checkpoint, message in {
        tmp_path / "copy/releases/v1": "is a release, v1.*restore",
        tmp_path / "copy": "is a release, v1",
        built_in.unpack(tmp_path / "bare"): "is the built-in release v1",
        trained: "Robots run v1 with `act`",
    }.items():
        with pytest.raises(InputError, match=message):
            registered(folder, checkpoint)
    edit_settings(folder, outside={"trainer": TRAINER})
    assert registered(folder, trained) == "v2"


def test_a_release_folder_a_pointer_and_other_channels_are_refused(folder, tmp_path):
    first, second = save(tmp_path / "first", TRUE), save(tmp_path / "second", 2 * TRUE)
    (first / "manifest.json").write_text('{"of": "another tool"}')
    assert registered(folder, first) == "v1"
    with pytest.raises(InputError, match=r"give .*v1/checkpoint"):
        registered(folder, folder / "releases/v1")
    (second / "model.safetensors").write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(InputError, match="git lfs pull"):
        registered(folder, second)
    (second / "model.safetensors").unlink()
    edit_settings(folder, channels={"fps": 30})
    with pytest.raises(InputError, match="would refuse the checkpoint: it runs at 10 Hz"):
        registered(folder, second)


@pytest.mark.parametrize(
    ("matrix", "message"), [(TRUE * np.nan, "returns the action"), (np.ones((2, 3)), "The adapter")]
)
def test_a_checkpoint_that_loads_and_cannot_take_a_step_is_refused(
    folder, tmp_path, matrix, message
):
    edit_settings(folder, outside={"adapter": ADAPTER})
    with pytest.raises(FlywheelError, match=message):
        registered(folder, save(tmp_path / "bad", matrix))
    assert not (folder / "releases/current.json").exists()
