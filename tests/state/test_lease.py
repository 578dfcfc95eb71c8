import subprocess
import sys
import threading
import time
from datetime import timedelta

import pytest

from robot_flywheel.operations.create import cell_settings, create_project
from robot_flywheel.state import lease as leases
from robot_flywheel.state.lease import Busy, Lease, LeaseLost, hold
from robot_flywheel.state.publish import publish
from robot_flywheel.state.record import Deployment
from robot_flywheel.state.transitions import deployed
from robot_flywheel.store.base import Conflict
from robot_flywheel.store.current import read_current


@pytest.fixture
def project(tmp_path):
    return create_project(tmp_path, **cell_settings("pick-place"))


def test_of_many_at_once_one_gets_the_lease(project):
    start, got = threading.Barrier(8), []

    def attempt():
        start.wait()
        try:
            got.append(Lease(project))
        except Busy:
            got.append(None)

    threads = [threading.Thread(target=attempt) for _ in range(8)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    assert (len(got), sum(map(bool, got))) == (8, 1)


def test_a_holder_that_stalls_past_its_term_cannot_write(project, monkeypatch):
    monkeypatch.setattr(leases, "TERM", timedelta(seconds=-1))
    stalled, successor = Lease(project), Lease(project)
    successor.commit(successor.record.but(queued="the successor's"))
    with pytest.raises(LeaseLost):
        stalled.commit(stalled.record.but(queued="too late"))
    assert project.record().queued == "the successor's"


def test_a_stalled_holder_cannot_undo_a_later_deployment(project):
    stalled = Lease(project)
    stalled.commit(deployed(stalled.record, Deployment(production="v1")))
    successor = Lease(project, seize=True)
    successor.commit(deployed(successor.record, Deployment(production="v2")))
    publish(successor)
    with pytest.raises((LeaseLost, Conflict)):
        publish(stalled)
    assert read_current(project.store)[0].production == "v2"


def test_a_working_holder_renews_its_lease(project, monkeypatch):
    monkeypatch.setattr(leases, "TERM", timedelta(seconds=0.3))
    with hold(project.folder):
        first = project.record().lease
        while project.record().lease == first:
            time.sleep(0.02)
        assert project.record().lease.expires_at > first.expires_at
    assert project.record().lease is None


def test_a_holder_that_died_here_is_not_waited_for(project):
    program = (
        "import sys; from robot_flywheel.state.lease import Lease, Project; "
        "Lease(Project(sys.argv[1]))"
    )
    subprocess.run([sys.executable, "-c", program, project.folder], check=True)
    dead = project.record().lease
    assert Lease(project).record.lease.pid != dead.pid
