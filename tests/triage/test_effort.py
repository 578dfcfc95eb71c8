"""What a cycle with no simulator asks of people. Episodes and labels are made up."""

import json
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

from robot_flywheel.annotation.similar import like_failures
from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.config.overrides import Overrides
from robot_flywheel.episodes.lerobot.write import write_lerobot
from robot_flywheel.operations.create import create_project
from robot_flywheel.operations.decisions import cancel
from robot_flywheel.operations.hurry import after_hurrying, can_hurry
from robot_flywheel.orchestration.loop import do_due_steps, do_step
from robot_flywheel.orchestration.observer import Observer
from robot_flywheel.orchestration.opening import open_with
from robot_flywheel.orchestration.session import open_session
from robot_flywheel.stage.context import Context
from robot_flywheel.state.lease import hold
from robot_flywheel.state.project import Project
from robot_flywheel.state.transitions import Result, after_stage
from robot_flywheel.store import folders
from robot_flywheel.training_set.build import real_samples
from robot_flywheel.training_set.data import TrainingData
from tests.external.made_up import CHANNELS, episode
from tests.support import edit_settings, fill_in, rows_of


class Line:
    """Its cycles go from their checked labels straight to waiting for trials."""

    def __init__(self, folder):
        self.folder, self.count = folder, 0
        self.store = create_project(folder, job="a", channels=CHANNELS).store

    def deliver(self, count, success=None, driven=(), **origin):
        takeover, numbers = np.isin(range(12), driven), range(self.count, self.count + count)
        episodes = [
            replace(episode(n, **origin), reported_success=success, takeover=takeover)
            for n in numbers
        ]
        write_lerobot(self.store, f"{folders.RECORDINGS}/{self.count}", CHANNELS, episodes, "a")
        self.count += count

    def advance(self, now=False, **overrides):
        with open_session(str(self.folder), Observer()) as session:
            if session.record.open_cycle is None:
                open_with(session, Overrides(**overrides))
            return do_due_steps(session, self._step, now)

    def _step(self, session, step):
        if step not in ("pretrain", "finetune", "promote"):
            return do_step(session, step)
        at = datetime.now(UTC)
        wait = Context(session.project, session.record, step, at).wait("trials", None, 14)
        result = Result("waiting", "", wait=wait) if step == "finetune" else Result("done", "")
        record = after_stage(session.record, step, result, session.project.objects, (at, at))
        return session.lease.commit(record)

    def close(self, conclusion):
        with hold(self.folder) as lease:
            cancel(lease, "", None)
            record = lease.record
            lease.commit(record.with_cycle(record.cycles[-1].but(conclusion=conclusion)))
        self.advance()

    def asked(self, cycle=1, sheet="labels.csv"):
        path = self.folder / folders.BATCHES / f"cycle-{cycle}" / sheet
        return [row["episode"] for row in rows_of(path)] if path.exists() else []

    def label(self, outcome="success", first=1000, cycle=1):
        fill_in(
            self.folder / folders.BATCHES / f"cycle-{cycle}/labels.csv",
            self.folder / folders.LABELS / f"{cycle}-{first}.csv",
            lambda at, _: {"outcome": outcome} if at < first else {},
        )

    def trains_on(self):
        project = Project(self.folder)
        data = TrainingData.of(ProjectData(project, project.record()), None)
        return real_samples(data, "training", project.settings)


@pytest.fixture
def line(tmp_path, monkeypatch):
    monkeypatch.setattr(Observer, "mirror", lambda *_: None)
    monkeypatch.setattr("robot_flywheel.orchestration.session.page_is_due", lambda *_: False)
    return Line(tmp_path / "line")


def stage(status, name):
    return next(one for one in status.stages if one.stage == name)


def test_logged_outcomes_and_demonstrations_get_a_small_audit_and_successes_still_train(line):
    edit_settings(line.folder, labels={"experts": ["eve"]}, triage={"label_budget": 30})
    line.deliver(40, purpose="demonstration")
    line.deliver(48, success=True)
    line.advance()
    assert len(line.asked()) == 6 + 5 and not line.asked(sheet="corrections.csv")
    line.label()
    assert line.advance().waiting_for == "trials"
    own = [one for one in line.trains_on() if one.reason == "autonomous"]
    assert 20 <= len(own) <= 30
    weight = Project(line.folder).settings.finetune.autonomous_weight
    assert {float(each) for one in own for each in one.weights} == {weight}


def test_demonstrations_alone_get_five_labels(line):
    line.deliver(30, purpose="demonstration")
    assert (line.advance().waiting_for, len(line.asked())) == ("labels", 5)


def test_labels_come_back_when_the_audit_contradicts_the_log(line):
    line.deliver(40, success=True)
    line.advance()
    line.label("failure")
    assert "5 of 5 logged outcomes" in stage(line.advance(), "quality").warnings["doubted"]
    assert not line.trains_on()
    line.close("rejected")
    line.deliver(40, success=True)
    line.advance()
    assert len(line.asked(2)) >= 36


def test_takeovers_in_either_mode_are_the_corrections_asked_for_and_all_train(line):
    edit_settings(line.folder, triage={"correction_budget": 20, "audit_share": 0})
    line.deliver(30, success=True)
    line.deliver(2, success=False)
    line.deliver(9, driven=range(12))
    line.deliver(3, driven=range(8, 12), scene="on the line")
    assert (line.advance().waiting_for, line.asked()) == ("recordings", [])
    assert len(line.asked(sheet="corrections.csv")) == 20 - 12
    line.deliver(2, driven=(1, 2, 6, 7, 11), unsplit=True)
    assert stage(line.advance(), "labels").missing == 8 - 6
    line.deliver(2, driven=range(12))
    assert line.advance().waiting_for == "trials"
    assert sum(one.reason == "correction" for one in line.trains_on()) == 16


def test_a_cycle_of_corrections_alone_goes_straight_on_and_has_no_rate(line):
    line.deliver(15, driven=range(12))
    status = line.advance()
    assert (status.waiting_for, stage(status, "triage").code) == ("trials", "not needed")
    assert "production_success_rate" not in status.metrics


def test_similar_scenes_share_the_task_then_the_conditions_then_the_start():
    tasks, lights = ["a", "a", "a", "a", "b", "c", "c"], ["dim", "dim", "dim", "bright", *"xyz"]
    rows = pd.DataFrame({"task": tasks, "conditions": [json.dumps({"light": x}) for x in lights]})
    starts, failed = np.array([[0, 5, 1, 0, 0, 9, 3.0]]).T, np.isin(range(7), (0, 5))
    assert like_failures(rows, [starts], failed, ~failed, 2) == [(2, 0), (6, 5)]
    assert [row for row, _ in like_failures(rows, [starts], failed, ~failed, 9)] == [2, 6, 1, 3]


def test_now_skips_answers_and_follow_ups_but_not_trials_and_late_answers_count(line):
    edit_settings(line.folder, labels={"experts": ["eve"]}, triage={"correction_budget": 10})
    line.deliver(40)
    line.deliver(10, success=False)
    assert "advance --now" in line.advance().message
    line.label(first=30)
    status = line.advance(now=True)
    assert (stage(status, "labels").code, stage(status, "quality").status) == ("cut short", "done")
    assert status.waiting_for == "trials" and not can_hurry(Project(line.folder).record())
    assert "never cuts short trials" in after_hurrying(status).message
    assert not list((line.folder / folders.BATCHES).glob("cycle-1-gold*"))
    line.deliver(4, driven=range(12))
    line.advance()
    line.close("rejected")
    line.deliver(20, success=False)
    assert line.advance().waiting_for == "labels"
    assert len(line.asked(2, "corrections.csv")) == 10 - 4


def test_the_flow_takes_now(line, prefect_server):
    from robot_flywheel.flows.advance import advance

    line.deliver(5)
    assert line.advance().waiting_for == "labels"
    status = advance(str(line.folder), now=True)
    assert (stage(status, "labels").code, status.conclusion) == ("cut short", "no data")


def test_a_lowered_budget_applies_at_once_and_other_edits_are_named(line):
    edit_settings(line.folder, triage={"label_budget": 10})
    line.deliver(30)
    line.deliver(10, success=False)
    status = line.advance(label_budget=20)
    assert (stage(status, "labels").missing, status.next_cycle_settings) == (len(line.asked()), [])
    edit_settings(line.folder, finetune={"steps": 7}, labels={"experts": ["eve"]})
    status = line.advance()
    assert stage(status, "labels").missing > 10 and status.next_cycle_settings == ["finetune.steps"]
    line.label(first=5)
    edit_settings(line.folder, triage={"label_budget": 5, "correction_budget": 2})
    waiting = stage(line.advance(), "labels")
    assert (waiting.code, waiting.missing) == ("needs corrections", 2)


def test_a_cancelled_cycle_hands_on_only_what_is_unanswered(line):
    edit_settings(line.folder, triage={"label_budget": 15, "correction_budget": 6})
    line.deliver(60)
    line.deliver(10, success=False)
    line.advance()
    line.label(first=9)
    line.deliver(4, driven=range(12))
    line.advance()
    line.close("cancelled")
    line.advance()
    assert sorted(line.asked(2)) == sorted(line.asked(1)[9:])
    assert len(line.asked(2, "corrections.csv")) == 2
    line.label(cycle=2)
    line.deliver(2, driven=range(12))
    line.advance()
    line.close("cancelled")
    assert (line.advance().waiting_for, line.asked(3)) == ("trials", [])


def test_episodes_that_come_after_a_cancel_are_seen_and_weigh_by_their_number(line):
    edit_settings(line.folder, triage={"label_budget": 20, "audit_share": 0.5})
    line.deliver(25)
    line.advance()
    line.deliver(225)
    line.close("cancelled")
    line.advance()
    table = ProjectData(project := Project(line.folder), project.record()).catalogue.table
    earlier = set(table.index[:25])
    assert sorted(one in earlier for one in line.asked(2)) == [False] * 10 + [True] * 10
    fill_in(
        line.folder / folders.BATCHES / "cycle-2/labels.csv",
        line.folder / folders.LABELS / "both.csv",
        lambda _, row: {"outcome": "success" if row["episode"] in earlier else "failure"},
    )
    figures = line.advance(now=True).metrics
    assert figures["production_success_low"] < 25 / 250 < figures["production_success_high"]
    assert figures["production_success_rate"] < 0.25
