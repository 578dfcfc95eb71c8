"""What a run tells people of decisions, with made-up checkpoints and no server."""

from datetime import UTC, datetime

import pytest

from robot_flywheel.operations.create import create_project
from robot_flywheel.operations.decisions import cancel, rollback
from robot_flywheel.operations.restore import restore
from robot_flywheel.orchestration import events
from robot_flywheel.orchestration.observer import Observer
from robot_flywheel.orchestration.session import open_session
from robot_flywheel.state.lease import Lease, LeaseLost, hold
from robot_flywheel.state.message import findings, one_line
from robot_flywheel.state.record import Deployment
from robot_flywheel.state.report_file import pages_due, put_page, stamp
from robot_flywheel.state.transitions import Result, opened
from robot_flywheel.tracking.registry import _candidate
from tests.operations.test_rollback import add
from tests.robot.bench import CHANNELS

NOW = datetime(2031, 5, 6, tzinfo=UTC)


class Screens(Observer):
    mirrored = None

    def decided(self, project, record):
        events.announce_decisions(project, record)

    def mirror(self, project, record):
        self.mirrored = record.deployment.production


@pytest.fixture
def project(tmp_path):
    """It runs v2."""
    project = create_project(tmp_path / "p", job="Add.", channels=CHANNELS)
    with hold(project.folder) as lease:
        add(lease, 1)
        add(lease, 2)
    return project


@pytest.fixture(autouse=True)
def sent(monkeypatch):
    sent = []
    monkeypatch.setattr(events, "emit_event", lambda name, _, payload: sent.append((name, payload)))
    return sent


def test_each_change_of_production_sends_one_event(project, sent):
    with open_session(str(project.folder), Screens()) as session:
        session.announce()
        rollback(session.lease, "v2", "It drops jars.", "bo")
        session.announce()
        restore(session.lease, "v2", "A worn pad.", "cy")
    with open_session(str(project.folder), Screens()):
        pass
    assert [(name, one["release"], one["who"], one["production"]) for name, one in sent] == [
        ("robot-flywheel.cycle.register", "v1", "ada", "v2"),
        ("robot-flywheel.cycle.register", "v2", "ada", "v2"),
        ("robot-flywheel.cycle.rollback", "v2", "bo", "v1"),
        ("robot-flywheel.cycle.restore", "v2", "cy", "v2"),
    ]
    assert "A worn pad. v2 has been in production since" in sent[-1][1]["message"]


def test_a_run_that_a_rollback_interrupted_does_not_put_the_release_back_in_mlflow(project):
    screens = Screens()
    with pytest.raises(LeaseLost), open_session(str(project.folder), screens) as training:
        rollback(Lease(project, seize=True), "v2", "It drops jars.", "bo")
        training.commit(training.record, "finetune", "Trained v3.")
    assert screens.mirrored == "v1"


def test_a_cancelled_candidate_loses_its_alias_before_its_cycle_closes(project):
    with hold(project.folder) as lease:
        record = opened(lease.record, "settings", NOW)
        first, second = record.releases
        record = record.with_cycle(record.cycles[0].but(incumbent="v1", candidate="v2")).but(
            releases=(first, second.but(registered=False, cycle=1)),
            deployment=Deployment(production="v1"),
            replaced=(),
        )
        lease.commit(record)
        assert _candidate(lease.record) == "v2"
        cancel(lease, "A new gripper.", "bo")
    record = lease.record
    assert _candidate(record) is None
    assert _candidate(record.with_cycle(record.cycles[0].but(closed_at=NOW))) is None


def test_a_page_with_no_slot_is_drawn_again_once_its_incumbent_is_rolled_back(project):
    with hold(project.folder) as lease:
        record = opened(lease.record, "settings", NOW)
        cycle = record.cycles[0].but(closed_at=NOW, conclusion="no data")
        lease.commit(record.with_cycle(cycle))
        put_page(project, cycle, f"{stamp(lease.record, cycle)} v2 stays in production".encode())
        assert pages_due(project, lease.record) == []
        rollback(lease, "v2", "It drops jars.", "bo")
    assert pages_due(project, lease.record) == [cycle]
    put_page(project, cycle, f'{stamp(lease.record, cycle)}<aside id="present"></aside>'.encode())
    assert pages_due(project, lease.record) == []


@pytest.mark.parametrize(
    ("stored", "shown"), [("is now in", "went into"), ("stays in", "stayed in")]
)
def test_a_stored_stage_does_not_speak_of_now(stored, shown):
    stage = Result("done", f"v2 {stored} production.")
    assert [one_line(stage)] == findings(stage) == [f"v2 {shown} production."]
