"""What goes wrong in a year that nobody watches."""

import errno
import json
import os
import re
import subprocess
from datetime import UTC, datetime, timedelta

import pytest
from prefect.client.orchestration import get_client

from robot_flywheel.config.overrides import Overrides
from robot_flywheel.errors import FlywheelError, InputError
from robot_flywheel.flows.advance import advance
from robot_flywheel.flows.approve import approve
from robot_flywheel.flows.cancel import cancel
from robot_flywheel.flows.finetune import finetune
from robot_flywheel.flows.open_cycle import open_cycle
from robot_flywheel.flows.rollback import rollback
from robot_flywheel.orchestration import events as sender
from robot_flywheel.services.advancing import advance_project
from robot_flywheel.state.lease import Lease, hold
from robot_flywheel.store.current import read_current
from tests.support import (
    BIN,
    UNCALIBRATED,
    UNTRAINED,
    edit_settings,
    flywheel,
    refreeze,
    tie_the_trials,
)

pytestmark = pytest.mark.usefixtures("without_mlflow")


def let_pass(project, days):
    """Move the open cycle's opening and deadline into the past."""
    with hold(project.folder) as lease:
        cycle, gap = lease.record.cycles[-1], timedelta(days)
        stages = {
            name: one.but(wait=one.wait.but(deadline=one.wait.deadline - gap)) if one.wait else one
            for name, one in cycle.stages.items()
        }
        older = cycle.but(stages=stages, opened_at=cycle.opened_at - gap)
        lease.commit(lease.record.with_cycle(older))


def running(demo):
    current, _ = read_current(demo.project.store)
    return current.production, current.canary


@pytest.fixture
def events(monkeypatch):
    seen, emit = [], sender.emit_event

    def noted(event, resource, payload):
        seen.append((event.rpartition(".")[2], payload))
        emit(event, resource, payload=payload)

    monkeypatch.setattr(sender, "emit_event", noted)
    return seen


def latest_artifact():
    with get_client(sync_client=True) as client:
        ours = [one for one in client.read_artifacts() if one.key == "flywheel-project"]
    return max(ours, key=lambda one: one.created).data


@pytest.mark.parametrize(
    ("awaited", "conclusion"), [("recordings", "no data"), ("trials", "inconclusive")]
)
def test_a_wait_ends_at_its_deadline(demo_at, events, awaited, conclusion):
    demo = demo_at(awaited)
    let_pass(demo.project, 13)
    assert advance_project(demo.folder).waiting_for == awaited
    let_pass(demo.project, 2)
    assert advance_project(demo.folder).conclusion == conclusion
    assert running(demo) == ("v1", None)
    assert [(kind, payload["conclusion"]) for kind, payload in events] == [("finished", conclusion)]


def test_late_labels_go_on_with_what_came(demo_at):
    demo = demo_at("labels")
    refreeze(demo.project, **UNTRAINED, **UNCALIBRATED)
    demo.site(1).answer_batch("outbox/batches/cycle-1")
    (demo.folder / "inbox/labels/cycle-1.csv").unlink()
    assert advance_project(demo.folder).waiting_for == "labels"
    let_pass(demo.project, 22)
    assert advance_project(demo.folder).candidate == "v2"


def test_a_quarter_with_no_failures_says_so(demo_at):
    demo = demo_at("recordings")
    easy = demo.setup.site.but(faults={"ranges": {"pad_friction": (1, 1.1)}})
    demo.setup = demo.setup.but(site=easy)
    demo.site(1).produce()
    current = advance_project(demo.folder)
    assert (current.conclusion, current.candidate) == ("no failures", None)


def test_a_canary_that_outlives_its_quarter_closes_as_inconclusive(demo_at):
    demo = demo_at("trials")
    refreeze(demo.project, deadlines={"canary_days": 200})
    tie_the_trials(demo)
    assert open_cycle(str(demo.folder)).cycle == 1  # the same quarter: nothing opens
    assert running(demo) == ("v1", "v2")
    let_pass(demo.project, 95)
    assert open_cycle(str(demo.folder), Overrides(label_budget=7, real_fraction=0.1)).cycle == 2
    first, second = demo.project.record().cycles
    assert (first.conclusion, running(demo)) == ("inconclusive", ("v1", None))
    assert first.closed_at <= second.opened_at
    settings = demo.project.settings_of(second)
    assert (settings.triage.label_budget, settings.finetune.real_fraction) == (7, 0.1)
    assert settings.triage.correction_budget == 20


def test_a_new_quarter_queues_behind_an_open_cycle_and_cancel_lets_it_in(demo_at):
    demo = demo_at("labels")
    with hold(demo.folder) as lease:
        cycle = lease.record.cycles[0].but(opened_at=datetime.now(UTC) - timedelta(95))
        lease.commit(lease.record.with_cycle(cycle))
    assert open_cycle(str(demo.folder)).cycle == 1
    current = cancel(str(demo.folder), "wrong taxonomy", "owner")
    first, second = demo.project.record().cycles
    assert (first.conclusion, first.reason) == ("cancelled", "Cancelled. wrong taxonomy")
    assert (current.waiting_for, second.rows) == ("labels", first.rows)


def test_the_hourly_run_opens_a_quarter_that_was_missed(demo_at):
    demo = demo_at("nothing")
    assert advance(str(demo.folder), open_missed_quarter=True).cycle == 1
    let_pass(demo.project, 100)
    assert advance(str(demo.folder)).cycle == 1
    assert advance(str(demo.folder), open_missed_quarter=True).cycle == 2
    with pytest.raises(InputError, match="cancel it first"):
        open_cycle(str(demo.folder), Overrides(label_budget=7))


def test_a_rollback_that_took_effect_is_no_failure_and_is_not_repeated(demo_at):
    demo = demo_at("nothing")
    edit_settings(demo.folder, simulation={"cell": "mistyped"})
    assert flywheel("rollback", "v2", "--json", cwd=demo.folder).json["production"] == "v1"
    working = Lease(demo.project)
    assert "not v2" in flywheel("rollback", "v2", cwd=demo.folder, status=2).stderr
    working.commit()  # a refused request interrupts nobody
    assert running(demo) == ("v1", None)


def test_a_killed_run_is_reported_by_the_next(demo_at, events):
    demo = demo_at("labels")
    lease = Lease(demo.project)
    expired = lease.record.lease.but(expires_at=datetime.now(UTC))
    (demo.folder / "record.json").write_text(lease.record.but(lease=expired).model_dump_json())
    advance(str(demo.folder))
    assert [(kind, "was killed" in told["message"]) for kind, told in events] == [("failed", True)]


def test_a_stage_run_by_hand_out_of_turn_does_nothing(demo_at):
    demo = demo_at("labels")
    before = demo.project.record().cycles
    finetune(str(demo.folder))
    assert demo.project.record().cycles == before
    assert re.search(r"waiting for \d+ more labels", latest_artifact())
    assert "Nothing was due" in latest_artifact()


def test_approval_then_rollback(demo_at, events):
    demo = demo_at("trials")
    refreeze(demo.project, evaluation={"require_approval": True})
    while (current := advance_project(demo.folder)).waiting_for == "trials":
        demo.answer(current)
    assert (current.waiting_for, running(demo)) == ("approval", ("v1", None))
    with pytest.raises(InputError, match="v2 is waiting for approval, not v3"):
        approve(str(demo.folder), "v3")
    assert approve(str(demo.folder), "v2", "owner").conclusion == "promoted"
    assert running(demo) == ("v2", None)
    assert [kind for kind, _ in events] == ["paused", "finished"]

    Lease(demo.project)  # another process is deep in training
    log = rollback(str(demo.folder), "cans scratched", "night shift").decisions
    assert running(demo) == ("v1", None)
    assert [(one.who, one.action, one.release) for one in log] == [
        ("owner", "approve", "v2"),
        ("flywheel", "promote", "v2"),
        ("night shift", "rollback", "v2"),
    ]
    assert advance_project(demo.folder).production == "v1"
    assert [(kind, told["who"]) for kind, told in events[2:]] == [("rollback", "night shift")]
    assert "none to restore" in flywheel("rollback", cwd=demo.folder, status=2).stderr


def test_two_advances_at_once_do_the_work_once(demo_at):
    demo = demo_at("recordings")
    demo.site(1).produce()
    command = [BIN / "flywheel", "advance", "--json", "--project", demo.folder]
    both = [subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) for _ in "ab"]
    logs = b"".join(one.communicate()[1] for one in both).decode()
    assert [one.returncode for one in both] == [0, 0]
    assert logs.count("Read 250 new episodes") == logs.count("triage, done") == 1


def test_a_full_disk_is_a_clear_failure_and_then_a_clean_resume(demo_at, quick_demo, events):
    demo = demo_at("recordings")
    demo.site(1).produce()
    flush = os.fsync

    def no_room_for_large_files(descriptor):
        if os.fstat(descriptor).st_size > 100_000:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        flush(descriptor)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", no_room_for_large_files)
        with pytest.raises(FlywheelError, match="No space left on device"):
            advance_project(demo.folder)
    assert "No space left" in latest_artifact()
    assert not list(demo.folder.rglob("*.partial"))
    assert (resumed := advance_project(demo.folder)).waiting_for == "labels"
    assert [kind for kind, _ in events] == ["failed", "waiting"]
    assert events[-1][1]["message"] == resumed.message
    picks = [one.project.record().cycles[0].stages["triage"] for one in (demo, quick_demo.demo)]
    assert picks[0].outputs == picks[1].outputs


def test_a_record_from_a_later_release_is_refused_by_name(demo_at):
    file = demo_at("labels").folder / "record.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"format_version": 99, "new": 1}))
    message = flywheel("status", cwd=file.parent, status=2).stderr
    assert f"{file} has format version 99" in message


def test_a_users_text_stays_text_in_an_artifact(demo_at):
    demo = demo_at("labels")
    cancel(str(demo.folder), "<img src=x> [click](x)")
    assert "&#60;img src=x&#62; &#91;click&#93;(x)" in latest_artifact()
