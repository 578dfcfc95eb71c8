"""What allows and stops exploration, and what its episodes stay out of. Outcomes are made up."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest

from robot_flywheel.annotation.triage_pool import choose_episodes
from robot_flywheel.catalogue.breakdown import success_by
from robot_flywheel.errors import InputError
from robot_flywheel.exploration.harm import ALPHA, rise_in_harm
from robot_flywheel.gate.holdout import driven_in_training, load_holdout
from robot_flywheel.gate.regression import past_failures
from robot_flywheel.models.validation import Exemplars
from robot_flywheel.monitoring.exploration import reviewed
from robot_flywheel.monitoring.readings import Readings
from robot_flywheel.operations.create import create_project
from robot_flywheel.orchestration import events
from robot_flywheel.robot.client import Robot
from robot_flywheel.robot.explorer import Explorer
from robot_flywheel.services.advancing import advance_project
from robot_flywheel.sim_site.request import cells_of, deliver_results
from robot_flywheel.stage.context import Context
from robot_flywheel.state.lease import Lease, hold
from robot_flywheel.state.project import Project
from robot_flywheel.state.publish import publish
from robot_flywheel.state.record import Deployment, ReleaseEntry
from robot_flywheel.state.transitions import after_stage, deployed, opened
from robot_flywheel.store.permit import read_permit
from robot_flywheel.tasks.collect import collect_episodes
from robot_flywheel.training_set.data import TrainingData
from robot_flywheel.trends.plateau_evidence import _corrections
from tests.exploration.test_perturbation import episode
from tests.robot.bench import CHANNELS, release
from tests.support import edit_settings, in_process

MORNING = datetime(2027, 1, 4, 6, tzinfo=UTC)


class Line:
    """Every fifth ordinary episode fails. Its cycle waits for episodes for ever."""

    def __init__(self, folder):
        given = {"exploration": {"share": 0.5, "budget": 12}, "collect": {"min_episodes": 10**6}}
        project = create_project(folder, job="Add.", channels=CHANNELS, **given)
        self.folder, self.store, self.made, self.spared = folder, project.store, 0, 0
        self.explorer, self.rng, self.held = Explorer("arm"), np.random.default_rng(100), []
        self.deploy(1)
        with hold(folder) as lease:
            settings = project.objects.put(project.settings.model_dump_json().encode())
            lease.commit(opened(lease.record, settings, datetime.now(UTC)))

    def deploy(self, number):
        (one := release(number)).copy_to(self.store)
        facts = {"version": f"v{number}", "digest": one.manifest.digest, "registered": True}
        entry = ReleaseEntry(cycle=0, manifest="", checkpoint="", **facts)
        with hold(self.folder) as lease:
            record = lease.record.but(releases=(*lease.record.releases, entry))
            lease.commit(deployed(record, Deployment(production=entry.version)))
            publish(lease)

    def run(self, count, exploring=False, late=False, taken_over=False):
        """`exploring` is the answer for each episode that explores. Returns how many did."""
        robot = Robot(self.store, "arm", self.made)
        assigned, episodes = robot.assign(count), []
        manifest = assigned[0].release.manifest
        for toss in robot.toss(assigned, read_permit(self.store)[0], self.explorer):
            self.made, explores = self.made + 1, "perturbation" in toss
            self.spared += not explores
            facts = {"name": f"p{self.made}", "robot": "arm", "release": manifest.version}
            began = MORNING + timedelta(minutes=self.made)
            made = episode(*self.rng.normal(size=(2, 20)), started_at=began, **facts, **toss)
            by_hand = (np.arange(20) > 9) & explores & taken_over
            episodes.append(replace(made, takeover=by_hand, confidence=np.ones(20, np.float32)))
            answer = exploring if explores else self.spared % 5 > 0
            self.held.append({"episode": facts["name"], **cells_of(answer)})
        robot.deliver(episodes, manifest)
        if not late:
            self.inspect()
        return sum(bool(one.origin.perturbation) for one in episodes)

    def inspect(self):
        deliver_results(self.store, str(self.made), self.held)
        self.held = []

    def advance(self):
        return advance_project(self.folder).exploration

    def context(self):
        project = Project(self.folder)
        return Context(project, project.record(), "collect", datetime.now(UTC))

    def collect(self):
        context = self.context()
        context.settings = context.settings.but(collect={})
        result, span = collect_episodes.fn(context), (context.now, context.now)
        with hold(self.folder) as lease:
            lease.commit(after_stage(lease.record, "collect", result, lease.project.objects, span))


@pytest.fixture
def line(tmp_path, monkeypatch):
    monkeypatch.setattr("robot_flywheel.tracking.mirror.mirror", lambda *_: {})
    monkeypatch.setattr("robot_flywheel.services.advancing.catch_up", lambda *_: None)
    monkeypatch.delenv("PREFECT_API_URL", raising=False)
    line = Line(tmp_path / "project")
    assert line.advance().code == "needs results"
    assert line.run(40) == 0
    assert line.advance().code == "running"
    return line


def test_it_stops_at_its_budget_and_a_new_release_does_not_renew_that(line, monkeypatch):
    before, explored = line.context().record, line.run(200)
    status = line.advance()
    assert status.code == "budget"
    assert 12 <= 0.8 * explored <= 1.25 * 12 + 1
    extra = status.cost.extra_failures
    assert extra.low < 0.8 * explored < extra.high
    assert line.run(40) == 0

    sent = []
    monkeypatch.setattr(events, "_emit", lambda *said, **more: sent.append((said[3], more)))
    events.announce_change(Project(line.folder), before, line.context().record)
    assert [one for one, more in sent if more["signal"] == "exploration"] == [status.message]

    line.deploy(2)
    assert line.advance().code == "budget"
    edit_settings(line.folder, exploration={"budget": 30})
    assert line.advance().code == "needs results"
    line.run(30)
    assert line.advance().code == "running"
    assert read_permit(line.store)[0].release == "v2"


@pytest.mark.parametrize("late", [True, False], ids=["late", "missing"])
def test_results_that_do_not_come_count_against_it(line, late):
    explored = 0
    for _ in range(3):
        explored += line.run(60, exploring=None, late=late)
        status = line.advance()
    assert 10 < explored <= 1.25 * 12 / 0.8 + 2
    assert (status.code, status.cost.no_result) == ("needs results", explored)
    if late:
        line.held = [row | {"outcome": "success"} for row in line.held]
        line.inspect()
        assert line.advance().code == "running"


def test_a_rise_in_damage_stops_it_until_the_owner_resumes(line):
    assert "No incident" in in_process("resume", "--reason", "x", status=2, cwd=line.folder).stderr
    line.run(20, exploring={"outcome": "success", "damage": "x"})
    assert line.advance().code == "harm"
    for share in (0, 0.5):
        edit_settings(line.folder, exploration={"share": share})
        assert line.advance().code == "harm"
    assert line.run(10) == 0
    assert "v1 had damage in" in " ".join(in_process("status", cwd=line.folder).stdout.split())
    in_process("resume", status=2, cwd=line.folder)
    status = in_process("resume", "--reason", "New pads", "--json", cwd=line.folder).json
    assert (status["exploration"]["code"], status["decisions"][-1]["action"]) == (
        "running",
        "resume",
    )
    assert line.run(10) > 0


def test_turning_it_off_does_not_wait_for_a_run_and_that_run_does_not_undo_it(line):
    training = Lease(Project(line.folder))
    edit_settings(line.folder, exploration={"share": 0})
    assert advance_project(line.folder).busy
    assert not read_permit(line.store)[0].allowances
    publish(training)
    assert not read_permit(line.store)[0].allowances
    training.commit(release=True)
    assert line.advance().code == "off"
    edit_settings(line.folder, exploration={"share": 0.5, "elements": ["dz"]})
    with pytest.raises(InputError, match="Choose from: dx"):
        line.advance()


def test_its_episodes_are_reported_apart_and_judge_nothing(line):
    edit_settings(line.folder, exploration={"budget": 100})
    line.advance()
    explored = line.run(200, taken_over=True)
    assert line.advance().code == "running" and explored > 80
    line.collect()
    context = line.context()
    project, record, data = context.project, context.record, context.data
    rows = data.catalogue.table[data.catalogue.table["purpose"].eq("exploration")]
    assert {"training", "holdout"} <= set(rows["split"])
    assert not data.outcomes["success"][rows.index].any()

    metrics, ordinary = context.cycle.metrics, 240 - explored
    assert (metrics["exploration_episodes"], metrics["exploration_success_rate"]) == (explored, 0)
    assert metrics["human_minutes"] == 2 * explored
    assert metrics["production_success_n"] == ordinary
    assert metrics["production_success_rate"] == pytest.approx(1 - ordinary // 5 / ordinary)
    assert success_by(project, record, ("release",)).total.attempts == ordinary
    readings = Readings(data, CHANNELS, str, MORNING.date())
    assert len(readings.table) == ordinary
    assert choose_episodes(context, 40).pool_size == ordinary
    assert load_holdout(context) is None and not driven_in_training(context)
    compared = Exemplars.of(TrainingData.of(data, None), "training", context.settings).frames
    assert not any(one.takeover.any() for one in compared.episodes)
    assert _corrections(context).empty
    context.cycle = context.cycle.but(number=2)
    suite = {one.episode for one in past_failures(context)}
    assert suite and suite.isdisjoint(rows.index)

    renewed = reviewed(project, record).exploration
    assert (renewed.status.cost.episodes, renewed.permit.period) == (0, 240)


def test_the_test_for_harm_keeps_its_error_rate_as_the_share_and_the_line_drift():
    rng, chance = np.random.default_rng(0), np.repeat([0.1, 0.6], 300)
    stops = {1: 0, 4: 0}
    for ratio in [1] * 100 + [4] * 10:
        explored = rng.random(600) < chance
        hit = rng.random(600) < np.repeat([0.01, 0.06], 300) * np.where(explored, ratio, 1)
        columns = {"explored": explored, "chance": chance, "collision": hit, "damage": False}
        rows = pd.DataFrame({"release": "v1", **columns})
        stops[ratio] += any(rise_in_harm(rows[:seen]) for seen in (300, 450, 600))
    assert stops[1] <= 100 * ALPHA and stops[4] >= 7
