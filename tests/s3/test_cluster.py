import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.simulators.cluster import SCHEDULER
from tests.dask_cluster import running_cluster
from tests.shared_demo import SharedDemo
from tests.support import until

pytestmark = pytest.mark.slow


def kill_one_in_a_rollout(cluster):
    """Returns the keys of the shards that died with it."""
    address, worker = next(iter(cluster.workers.items()))

    def caught():
        stacks = cluster.client.call_stack().get(address, {})
        stepping = {key for key, frames in stacks.items() if "in shard" in "".join(frames)}
        if stepping:
            worker.send_signal(signal.SIGSTOP)  # so that it cannot finish while we look again
            stepping &= set(cluster.client.processing()[address])
            worker.send_signal(signal.SIGKILL if stepping else signal.SIGCONT)
        return stepping

    return until(caught)


def digests(project):
    record = project.record()
    data = ProjectData(project, record)
    return {
        "releases": [(one.digest, one.checkpoint) for one in record.releases],
        "trained on": [
            {name: digest for name, digest in lineage.digests.items() if name != "settings"}
            for lineage in (data.release(one.version).manifest.lineage for one in record.releases)
        ],
        "data": record.data.but(trials={}),
        # Which policy runs first in a scene is each project's own secret.
        "trials": {plan: set(data.trial_rows(plan)) for plan in record.data.trials},
        "figures": record.cycles[0].metrics,
        "production": record.deployment.production,
    }


@pytest.mark.usefixtures("without_mlflow")
def test_a_cycle_on_s3_and_dask_that_loses_a_worker_is_the_local_one(
    quick_demo, store_url, tmp_path, tmp_path_factory, monkeypatch
):
    setup = quick_demo.demo.setup
    demo = SharedDemo(tmp_path / "project", setup, store=store_url)
    with running_cluster(tmp_path_factory.mktemp("dask"), workers=2) as cluster:
        monkeypatch.setenv(SCHEDULER, cluster.address)
        with ThreadPoolExecutor(1) as pool:
            killing = pool.submit(kill_one_in_a_rollout, cluster)
            demo.run_cycle()
        lost = killing.result()
        (survivor,) = cluster.finished()
        assert {one.poll() for one in cluster.workers.values()} == {None, -signal.SIGKILL}
        story = cluster.client.run(lambda dask_worker: dask_worker.state.story(*lost))[survivor]
        assert lost <= {event[0] for event in story if event[1] == "put-in-memory"}

    assert not (demo.folder / "objects").exists()
    assert digests(demo.project) == digests(quick_demo.demo.project)
    assert digests(demo.project)["production"] == "v2"
