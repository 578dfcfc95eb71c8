"""Rolling back, restoring and registering, with made-up checkpoints."""

from datetime import UTC, datetime, timedelta

import pandas as pd
import pytest

from robot_flywheel.errors import InputError
from robot_flywheel.evaluation.levels import Grade
from robot_flywheel.monitoring.monitor import _promoted_over
from robot_flywheel.monitoring.outdated_robots import outdated_robots
from robot_flywheel.operations.create import create_project
from robot_flywheel.operations.decisions import rollback
from robot_flywheel.operations.register import register
from robot_flywheel.operations.restore import restore
from robot_flywheel.state.lease import hold
from robot_flywheel.state.transitions import graded, opened
from robot_flywheel.store.current import read_current
from tests.robot.bench import CHANNELS

EARNED = Grade(level="autonomous", reason="It was measured.", unproven=True)


def add(lease, number):
    folder = lease.project.folder.with_name(f"checkpoint-{number}")
    folder.mkdir()
    (folder / "weights").write_text(str(number))
    register(lease, folder, "", "ada")


@pytest.fixture
def lease(tmp_path):
    project = create_project(tmp_path / "project", job="Add.", channels=CHANNELS)
    with hold(project.folder) as held:
        for number in (1, 2, 3):
            add(held, number)
        held.commit(graded(held.record, {"v3": EARNED}))
        yield held


def running(lease):
    current, _ = read_current(lease.project.store)
    return current.production, current.levels[current.production]


def test_a_second_step_back_needs_the_name_of_the_release(lease):
    rollback(lease, "", "", "flywheel")
    for named, message in (("", "already rolled back v3.* rollback v2"), ("v3", "not v3")):
        with pytest.raises(InputError, match=message):
            rollback(lease, named, "", "bo")
    assert running(lease)[0] == "v2"
    rollback(lease, "v2", "", "bo")
    assert running(lease)[0] == "v1"
    add(lease, 4)
    assert _promoted_over(lease.record) == "v1"
    assert "from v4 to v1" in rollback(lease, "", "", "bo")


def test_a_restored_release_has_its_level_and_is_logged(lease):
    rollback(lease, "", "Scratches.", "bo")
    lease.commit(opened(lease.record, "settings", datetime.now(UTC)))
    restore(lease, "v3", "A worn pad did it.", "ada")
    record, last = lease.record, lease.record.decisions[-1]
    assert (running(lease), record.release("v3").grade) == (("v3", "autonomous"), EARNED)
    assert (last.action, last.who, last.reason) == ("restore", "ada", "A worn pad did it.")
    assert last.evidence == "bo had taken it off the line. Scratches."
    assert record.cycles[-1].conclusion == "cancelled"
    assert record.rolled_back == {}  # so its weights need no approval
    assert _promoted_over(record) is None  # so the monitor does not undo the owner's decision
    assert "from v3 to v2" in rollback(lease, "", "", "bo")


def test_only_a_release_that_is_rolled_back_is_restored(lease):
    rollback(lease, "", "", "bo")
    for release, reason, message in (
        ("v1", "Why.", "not rolled back.*v3"),
        ("v9", "Why.", "not rolled back"),
        ("v2", "Why.", "in production already"),
        ("v3", " ", "needs a --reason"),
    ):
        with pytest.raises(InputError, match=message):
            restore(lease, release, reason, "ada")
    assert running(lease)[0] == "v2"


def test_a_rollback_that_kept_no_level_restores_at_the_lowest(lease):
    rollback(lease, "", "", "bo")
    older = [one.but(outgoing=None, outgoing_grade=None) for one in lease.record.decisions]
    lease.commit(lease.record.but(decisions=older))
    restore(lease, "v3", "Why.", "ada")
    assert running(lease) == ("v3", "shadow")


def test_a_robot_has_time_to_follow_a_restore(lease):
    rollback(lease, "", "", "bo")
    now, week = datetime.now(UTC), timedelta(days=7)
    record = lease.record.but(decisions=[one.but(at=now - week) for one in lease.record.decisions])
    lease.commit(opened(record.but(cycles=()), "settings", now - week))
    lease.commit(lease.record.with_cycle(lease.record.cycles[0].but(closed_at=now - week)))
    restore(lease, "v3", "Why.", "ada")
    ran = pd.DataFrame({"at": [now], "release": ["v2"], "robot": ["arm"]})
    assert not outdated_robots(ran, lease.record, timedelta(days=1), now)
