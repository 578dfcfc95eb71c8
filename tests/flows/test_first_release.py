"""A first policy under the threshold, with no simulator. Labels and outcomes are made up."""

from pathlib import Path

import pytest
from mlflow import MlflowClient

from robot_flywheel.gate.evidence import GateEvidence
from robot_flywheel.operations import decisions
from robot_flywheel.operations.restore import restore
from robot_flywheel.services.advancing import advance_project
from robot_flywheel.state.lease import hold
from robot_flywheel.state.project import Project
from tests.inbox.line import Line, log, results
from tests.support import copy_project, edit_settings, fill_in, refreeze, rows_of


@pytest.fixture(scope="module")
def on_trial(tmp_path_factory, prefect_server):
    line = Line(tmp_path_factory.mktemp("first"))
    folder = line.project.folder
    edit_settings(folder, outside={"trainer": ["cp", "{dataset}/mix.json", "{output}"]})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("robot_flywheel.tracking.mirror.mirror", lambda *_: {})
        sheet = Path(advance_project(folder).request, "labels.csv")
        fill_in(sheet, folder / "inbox/labels/made-up.csv", lambda *_: {"outcome": "success"})
        assert advance_project(folder).waiting_for == "trials"
    return line


@pytest.fixture
def line(on_trial, tmp_path):
    copied = Line.__new__(Line)
    copied.desk = tmp_path
    copied.project = Project(copy_project(on_trial.project.folder, tmp_path / "p"))
    return copied


@pytest.fixture
def unmirrored(monkeypatch):
    monkeypatch.setattr("robot_flywheel.tracking.mirror.mirror", lambda *_: {})


def try_it(line, count, succeeds, **cells):
    folder = line.project.folder
    fill_in(
        folder / "outbox/trials/cycle-1/trials.csv",
        folder / "inbox/outcomes/trials.csv",
        lambda n, _: (
            {"outcome": "success" if succeeds(n) else "failure", **cells} if n < count else {}
        ),
    )
    return advance_project(folder)


def test_it_runs_supervised_and_the_next_cycle_learns_from_its_failures(line, unmirrored):
    folder = line.project.folder
    asked = try_it(line, 100, lambda n: n % 7 < 3)
    assert [cycle.conclusion for cycle in line.record.cycles] == ["supervised", None]
    assert (asked.production, line.record.release("v1").grade.level) == ("v1", "shadow")
    assert (asked.waiting_for, line.record.cycles[1].stages["triage"].metrics["to_correct"]) == (
        "recordings",
        40,
    )

    line.ingest("shift.csv", log(range(50)), release="v1")
    line.ingest("line.csv", results(range(50), failed=range(25)), "outcomes")
    figures = advance_project(folder).metrics
    assert (figures["production_success_rate"], figures["production_success_n"]) == (0.5, 50)

    wanted = range(len(rows_of(Path(asked.request, "corrections.csv"))))
    line.ingest("mended.csv", log(wanted, seed=1, taken_over=wanted), purpose="correction")
    trained = advance_project(folder)
    assert (trained.candidate, trained.waiting_for) == ("v2", "trials")


def test_one_that_collides_is_still_kept_off_the_line(line, unmirrored):
    closed = try_it(line, 40, lambda n: n % 2, collision="x")
    assert (closed.conclusion, closed.production) == ("rejected", None)


def test_it_waits_for_approval_where_the_project_asks_for_that(line, unmirrored):
    refreeze(line.project, evaluation={"require_approval": True}, triage={"correction_budget": 0})
    waiting = try_it(line, 40, lambda _: False)
    assert (waiting.waiting_for, waiting.production) == ("approval", None)
    with hold(line.project.folder) as lease:
        decisions.approve(lease, "v1", "ana")
    assert advance_project(line.project.folder).production == "v1"


def test_a_running_trial_shows_neither_its_score_nor_its_key(line):
    status = try_it(line, 3, lambda n: n % 2)
    assert status.stages[-1].metrics == {"trials_run": 3}
    client = MlflowClient(*[f"sqlite:///{line.project.folder}/.flywheel/mlflow.db"] * 2)
    experiment = client.get_experiment_by_name("p").experiment_id
    (run,) = client.search_runs([experiment], "tags.stage = 'trials'")
    attached = [one.path for one in client.list_artifacts(run.info.run_id)]
    assert (run.data.metrics, attached) == ({"trials_run": 3}, ["summary.txt"])
    (cycle,) = client.search_runs([experiment], "tags.level = 'cycle'")
    version = client.get_model_version_by_alias("p", "candidate")
    assert cycle.data.tags["candidate_in_trials"] == "v1: not measured"
    assert "- trials: not measured" in version.description


def test_one_that_version_1_rejected_for_its_rate_can_be_restored(line, unmirrored, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(GateEvidence, "conclusion", "rejected")
        assert try_it(line, 40, lambda _: False).production is None
    with hold(line.project.folder) as lease:
        restore(lease, "v1", "Nothing else can run.", "ana")
    asked = advance_project(line.project.folder, open_next=True)
    assert (asked.production, asked.waiting_for) == ("v1", "recordings")
    assert len(rows_of(Path(asked.request, "corrections.csv"))) == 40
