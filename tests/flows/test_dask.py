import sys
import threading

import numpy as np
import pytest

from robot_flywheel.cells.registry import load_cell
from robot_flywheel.config.settings import SimulationSettings
from robot_flywheel.errors import FlywheelError, InputError
from robot_flywheel.models.policy.dataset import all_frames
from robot_flywheel.models.policy.export import to_onnx
from robot_flywheel.models.policy.train import untrained
from robot_flywheel.models.trainer import open_trainer
from robot_flywheel.operations.create import cell_settings, create_project
from robot_flywheel.sim.rollout import SHARD_SIZE
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.simulators import cluster as scale
from robot_flywheel.simulators.cluster import SCHEDULER, on_workers
from robot_flywheel.simulators.rollouts import roll_out
from robot_flywheel.simulators.simulator import open_simulator
from robot_flywheel.training_set.build import TrainingSet
from robot_flywheel.training_set.samples import Sample, Samples
from robot_flywheel.training_set.sim_data import expert_coaching
from tests.dask_cluster import running_cluster
from tests.envs.support import edited, opened
from tests.support import free_port


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with running_cluster(tmp_path_factory.mktemp("dask"), workers=2) as cluster:
        yield cluster


def test_shards_and_arms_on_two_workers_give_the_local_arrays(cluster, monkeypatch, tmp_path):
    simulator = open_simulator(
        SimulationSettings(cell="pick-place", ranges={"mass_kg": (0.1, 0.3)})
    )
    given = cell_settings(simulator.name) | {
        "pretrain": {"episodes": 12},
        "finetune": {"steps": 30},
    }
    project = create_project(tmp_path, **given)
    settings, trainer = (
        project.settings,
        open_trainer(project, project.record(), project.settings, 1),
    )

    def samples(episodes):
        return Samples(lambda: [Sample.whole(one, "expert") for one in episodes])

    def work():
        scenes = simulator.draw(Scenes.numbered(SHARD_SIZE + 9, "test"))
        attempts = roll_out(simulator.expert(0.4), scenes, "Simulating")
        episodes = [one.episode for one in attempts]
        start = untrained(settings.channels, all_frames(episodes, settings), 0)
        coached = samples(expert_coaching(simulator, to_onnx(start), settings, 0))
        training_set = TrainingSet(None, samples(episodes[:9]), coached, coached, Samples(), 0.4, 0)
        arms = trainer.sweep(training_set, None, [0.2, 0.4, 0.6])
        return (
            [(one.episode.id, *one[1:]) for one in attempts],
            coached.digest,
            [(arm.checkpoint, arm.figures) for arm in arms],
        )

    local = work()
    assert len({arm[0] for arm in local[2]}) == 3
    monkeypatch.setenv(SCHEDULER, cluster.address)
    before = sum(cluster.finished().values())
    assert work() == local
    # Three shards and three arms, and what each of the three calls shares.
    assert sum(cluster.finished().values()) - before == 9
    imported = cluster.client.run(lambda: {"prefect", "mlflow", "boto3"} & set(sys.modules))
    assert not any(imported.values())


def test_an_environment_gives_the_local_arrays_on_workers_that_lack_its_file(
    cluster, monkeypatch, tmp_path
):
    simulator = opened("filmed", file := edited(tmp_path)).filming()
    scenes = simulator.draw(Scenes.numbered(9, "test"))

    def work():
        attempts = roll_out(simulator.expert(0.4), scenes, "Simulating")
        videos = [list(clip) for one in attempts for clip in one.episode.pictures.values()]
        return [(one.episode.id, *one[1:]) for one in attempts], np.concatenate(videos).tobytes()

    local, before = work(), sum(cluster.finished().values())
    file.unlink()
    monkeypatch.setenv(SCHEDULER, cluster.address)
    assert work() == local
    assert sum(cluster.finished().values()) > before


def test_a_worker_with_other_versions_is_refused(cluster, monkeypatch):
    monkeypatch.setenv(SCHEDULER, cluster.address)
    ours = scale._versions() | {"mujoco": "0.1"}
    monkeypatch.setattr(scale, "_versions", lambda: ours)
    with pytest.raises(FlywheelError, match=r"worker has mujoco .*the flow has 0\.1"):
        list(on_workers(abs, [-1]))


def test_the_works_own_error_is_not_blamed_on_the_cluster(cluster, monkeypatch):
    monkeypatch.setenv(SCHEDULER, cluster.address)
    with pytest.raises(InputError, match="There is no cell 'absent'"):
        list(on_workers(load_cell, ["absent"]))


def test_a_cluster_with_no_workers_and_then_no_scheduler_is_given_up(tmp_path, monkeypatch):
    with running_cluster(tmp_path, workers=0) as empty:
        monkeypatch.setenv(SCHEDULER, empty.address)
        with monkeypatch.context() as patch:
            patch.setattr(scale, "NO_WORKERS_S", 1)
            with pytest.raises(FlywheelError, match="has had no worker"):
                list(on_workers(abs, [-1]))

        def items():
            yield -1
            threading.Timer(0.5, empty.scheduler.kill).start()

        empty.client.close()
        with pytest.raises(FlywheelError, match="was lost midway"):
            list(on_workers(abs, items()))


def test_an_unreachable_scheduler_is_named(monkeypatch):
    address = f"tcp://127.0.0.1:{free_port()}"
    monkeypatch.setenv(SCHEDULER, address)
    monkeypatch.setattr(scale, "CONNECT_S", 0.2)
    with pytest.raises(FlywheelError, match=f"{address}, but no Dask scheduler answers"):
        list(on_workers(abs, [-1]))


@pytest.mark.parametrize("address", ["http://127.0.0.1:{}", "127.0.0.1", "tcp://127.0.0.1:port"])
def test_a_malformed_address_is_refused(monkeypatch, address):
    monkeypatch.setenv(SCHEDULER, address.format(free_port()))
    with pytest.raises(InputError, match="Write it as tcp://HOST:8786"):
        list(on_workers(abs, [-1]))


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setenv(SCHEDULER, f"tcp://127.0.0.1:{free_port()}")
    monkeypatch.setitem(sys.modules, "prefect_dask.client", None)
    with pytest.raises(InputError, match=r"Install robot-flywheel\[dask\]"):
        list(on_workers(abs, [-1]))
