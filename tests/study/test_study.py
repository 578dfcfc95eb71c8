import json
import shutil

import pytest
from mlflow import MlflowClient
from typer.testing import CliRunner

from robot_flywheel.cli.main import app
from robot_flywheel.demo import demo
from robot_flywheel.demo.demo import Setup
from robot_flywheel.errors import InputError
from robot_flywheel.sim_site.description import site_for
from robot_flywheel.simulators.cluster import SCHEDULER
from robot_flywheel.state.project import Project
from robot_flywheel.study import questions, run
from robot_flywheel.study.run import Study
from robot_flywheel.study.strategy import Method, Strategy
from robot_flywheel.study.strategy_run import Job, play
from tests.dask_cluster import running_cluster

SITE = site_for("pick-place")
SHORT = {
    "finetune": {"steps": 300},
    "pretrain": {"episodes": 125},
    "calibration": {"enabled": False},
}
TRIAGED = Strategy(name="triaged", method=Method(then=SHORT), cycles=1)
WATCHED = Strategy(
    name="watched",
    method=Method(
        then=SHORT | {"finetune": {"steps": 300, "weighting": "sirius"}}, supervised_minutes=40
    ),
    cycles=1,
)
LEFT = TRIAGED.but(name="left alone", cycles=2, learns_for=1)


def job(folder, strategy):
    return Job(folder / "courses", Setup(seed=0, quick=True, site=SITE), strategy)


@pytest.fixture(scope="module")
def studied(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    courses = Study(folder, SITE, quick=True, workers=1).compare([TRIAGED, WATCHED, LEFT], [0])
    return folder, {name: course for name, (course,) in courses.items()}


def test_strategies_start_from_one_policy_and_pay_for_their_own_people(studied):
    folder, courses = studied
    (first, triaged), (same, watched) = courses["triaged"].steps, courses["watched"].steps
    assert first == same
    # With no calibration, nothing would use a label: the line gives every outcome.
    assert triaged.human_minutes == 2 * triaged.corrections == 40
    assert watched.corrections >= 20
    assert watched.human_minutes == pytest.approx(40, abs=2)
    record = Project(folder / "courses" / job(folder, WATCHED).key).record()
    assert record.data.labels is None
    assert record.cycles[0].stages["finetune"].metrics["real_frames"] > 500


def test_a_policy_that_is_left_alone_costs_nothing_more(studied):
    folder, courses = studied
    *taught, later = courses["left alone"].steps
    assert tuple(taught) == courses["triaged"].steps
    assert later.human_minutes == taught[-1].human_minutes
    assert len(Project(folder / "courses" / job(folder, TRIAGED).key).record().releases) == 2


def test_the_command_resumes_and_writes_each_run_once(studied, monkeypatch):
    folder, courses = studied
    question = questions.Question("Which?", lambda _: [TRIAGED, WATCHED])
    monkeypatch.setitem(questions.QUESTIONS, 1, question)
    monkeypatch.setattr(run, "play", lambda _: pytest.fail("it was played again"))
    command = ["study", str(folder), "--quick", "--question", "1", "--seeds", "1"]
    assert "watched" in CliRunner().invoke(app, command).stdout
    (answer,) = json.loads(CliRunner().invoke(app, [*command, "--json"]).stdout)["answers"]
    ours, theirs = (courses[name].steps[1].success for name in ("triaged", "watched"))
    assert answer["rows"][1]["lead"]["value"] == pytest.approx(theirs - ours)

    client = MlflowClient(f"sqlite:///{folder}/mlflow.db")
    runs = client.search_runs([client.get_experiment_by_name(f"study {folder.name}").experiment_id])
    named = {one.info.run_name: one.info.run_id for one in runs}
    assert sorted(one.info.run_name for one in runs) == [
        "Which?",
        "left alone",
        "triaged",
        "watched",
    ]
    history = client.get_metric_history(named["triaged"], "success")
    assert [one.value for one in history] == [step.success for step in courses["triaged"].steps]
    assert "question-1.png" in [one.path for one in client.list_artifacts(named["Which?"])]


def test_a_course_that_lost_its_notes_is_read_from_its_project(studied, tmp_path):
    folder = shutil.copytree(studied[0], tmp_path / "copy")
    job(folder, WATCHED).file.unlink()
    again, before = play(job(folder, WATCHED)), studied[1]["watched"]
    assert [step.but(cpu_s=0) for step in again.steps] == [s.but(cpu_s=0) for s in before.steps]


@pytest.mark.slow
def test_a_dask_worker_plays_the_same_course(studied, tmp_path, monkeypatch):
    folder = shutil.copytree(studied[0], tmp_path / "copy")
    job(folder, WATCHED).file.unlink()
    shutil.rmtree(folder / "courses" / job(folder, WATCHED).key)
    with running_cluster(tmp_path, workers=1) as cluster:
        monkeypatch.setenv(SCHEDULER, cluster.address)
        (course,) = Study(folder, SITE, quick=True, workers=1).compare([WATCHED], [0])["watched"]
        assert sum(cluster.finished().values()) >= 1
    assert course.steps[1].success == studied[1]["watched"].steps[1].success


def test_a_folder_that_holds_other_things_is_refused(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="in use"):
        Study(tmp_path, SITE, quick=True, workers=1)


def test_every_question_asks_for_settings_that_exist(tmp_path):
    settings = Study(tmp_path, SITE, quick=False, workers=1).settings
    rivals = [questions.published(settings, name, 0.4) for name in questions.PUBLISHED]
    asked = [
        one for question in questions.QUESTIONS.values() for one in question.strategies(settings)
    ]
    for strategy in rivals + asked:
        for section, values in strategy.method.then.items():
            assert (
                getattr(settings, section).but(**values).model_dump(mode="json").items()
                >= values.items()
            )


def test_a_study_is_not_resumed_under_other_defaults(tmp_path, monkeypatch):
    Study(tmp_path, SITE, quick=True, workers=1)
    monkeypatch.setitem(demo._QUICK, "finetune", {"real_fraction": 0.2})
    with pytest.raises(InputError, match="other defaults"):
        Study(tmp_path, SITE, quick=True, workers=1)
