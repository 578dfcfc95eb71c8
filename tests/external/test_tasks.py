"""Three tasks through a cycle with no simulator. Labels and outcomes are made up."""

import io
import json
import sys
from collections import Counter
from dataclasses import replace
from html import escape

import pytest
from mlflow.utils.validation import _validate_metric_name

from robot_flywheel.episodes.lerobot.write import write_lerobot
from robot_flywheel.operations.create import create_from
from robot_flywheel.operations.register import register
from robot_flywheel.robot.client import Robot
from robot_flywheel.services.advancing import advance_project
from robot_flywheel.state.lease import hold
from robot_flywheel.state.project import Project
from robot_flywheel.store.local import LocalStore
from robot_flywheel.trial_session.session import run_session
from tests.external.linear import save
from tests.external.made_up import ADAPTER, CHANNELS, TRAINER, TRUE, UNSEEN, episode
from tests.labels.batches import batch_in, episodes_in
from tests.support import copy_project, deciding_stage, edit_settings, fill_in, rows_of, vetoes

TASKS = PICK, WIPE, OPEN = "Pick up the cube", "=Wipe <b>it</b>, for $5", "引き出しを開ける"
MIX = [PICK] * 4 + [WIPE, OPEN]


def deliver(folder, episodes):
    write_lerobot(LocalStore(folder), "", CHANNELS, episodes, "Job")
    return folder


@pytest.fixture(scope="module")
def on_trial(tmp_path_factory):
    root = tmp_path_factory.mktemp("tasks")
    folder = root / "project"
    shown = [episode(n, task=TASKS[n % 3]) for n in range(60)]
    create_from(folder, deliver(root / "shown", shown), UNSEEN)
    ran = [
        replace(
            episode(100 + n, purpose="production", release="v1", robot="arm", task=MIX[n % 6]),
            reported_success=n % 5 > 0,
        )
        for n in range(60)
    ]
    deliver(folder / "inbox/recordings/line", ran)
    edit_settings(
        folder,
        outside={"trainer": TRAINER, "adapter": ADAPTER, "cameras": []},
        collect={"splits": {"holdout": 0.25}},
        triage={"label_budget": 16, "correction_budget": 6},
    )
    with hold(folder) as lease:
        register(lease, save(root / "first", TRUE / 2), "It runs the line.", "owner")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("robot_flywheel.tracking.mirror.mirror", lambda *_: {})
        advance_project(folder)
        sheet = folder / "outbox/batches/cycle-1/labels.csv"
        fill_in(sheet, folder / "inbox/labels/a.csv", lambda *_: {"outcome": "success"})
        redone = [
            replace(one, takeover=~one.takeover, reported_success=True)
            for n in range(6)
            for one in [episode(200 + n, purpose="correction", task=TASKS[n % 3])]
        ]
        deliver(folder / "inbox/recordings/redone", redone)
        assert advance_project(folder).waiting_for == "trials"
    return folder


@pytest.fixture
def project(on_trial, tmp_path, monkeypatch):
    monkeypatch.setattr("robot_flywheel.tracking.mirror.mirror", lambda *_: {})
    return Project(copy_project(on_trial, tmp_path / "project"))


def tasks_in(sheet):
    """The apostrophe keeps a spreadsheet from running the text."""
    return [row["task"].removeprefix("'") for row in rows_of(sheet)]


def run_trials(project, good, scenes, **cells):
    """`good` has the tasks that each release can do."""
    arms = json.loads(project.store.get("releases/trials/cycle-1/arms.json"))["arms"]

    def answer(number, row):
        can = row["task"].removeprefix("'") in good[arms[row["policy"]]]
        return {"outcome": "success" if can else "failure", **cells} if number < 2 * scenes else {}

    folder = project.folder
    fill_in(folder / "outbox/trials/cycle-1/trials.csv", folder / "inbox/outcomes/t.csv", answer)
    return advance_project(folder)


def test_a_batch_shows_each_episodes_task_and_every_task_has_its_part(on_trial):
    batch = on_trial / "outbox/batches/cycle-1"
    assert set(tasks_in(batch / "labels.csv")) == set(TASKS)
    assert set(tasks_in(batch / "corrections.csv")) == set(TASKS)
    page = (batch / "episodes.html").read_bytes()
    normals = batch_in(page)["normals"]
    assert {one["task"] for one in episodes_in(page)} == set(TASKS) and WIPE.encode() not in page
    assert all(normals[one["normal"]]["task"] == one["task"] for one in episodes_in(page))
    studio = [one["data"] for one in json.loads((batch / "tasks.json").read_text())]
    assert {one["instruction"] for one in studio} == set(TASKS)
    assert all(one["about"].startswith(f"Task: {one['instruction']}") for one in studio)


def test_the_plan_gives_each_task_its_turn_and_both_policies_the_same(on_trial):
    tasks = tasks_in(on_trial / "outbox/trials/cycle-1/trials.csv")
    assert tasks[::2] == tasks[1::2]
    assert Counter(tasks[:18]) == dict.fromkeys(TASKS, 6)


def test_a_candidate_that_gains_on_two_tasks_and_breaks_the_third_is_not_promoted(project):
    closed = run_trials(project, {"v1": [OPEN], "v2": [PICK, WIPE]}, 200)
    assert (closed.conclusion, closed.production) == ("rejected", "v1")
    assert list(vetoes(project)) == [f"task={OPEN}"]
    stages = project.record().cycles[-1].stages
    metrics = {**stages["holdout"].metrics, **deciding_stage(project).metrics}
    for name in metrics:
        _validate_metric_name(name)
    assert metrics[f"task/{OPEN}/candidate_success_rate"] == 0
    assert metrics["task/pick_up_the_cube/candidate_success_rate"] == 1
    assert metrics["task/pick_up_the_cube/candidate_error"] < 1e-4
    page = (project.folder / "reports/cycle-1.html").read_text()
    table = page.partition("Success by task")[2].partition("</table>")[0]
    assert all(escape(task) in table for task in TASKS) and table.count("vetoed") == 1


def test_trials_that_all_ran_one_task_do_not_promote(project):
    waiting = run_trials(project, {"v1": [], "v2": TASKS}, 90, task=PICK)
    assert waiting.waiting_for == "trials"
    trials = project.record().cycles[-1].stages["trials"]
    assert "120 of the trials" in trials.warnings["other_task"]
    assert run_trials(project, {"v1": [], "v2": TASKS}, 90).conclusion == "promoted"


def test_a_recording_of_another_task_takes_its_scene_out_of_the_count(project):
    rows = rows_of(project.folder / "outbox/trials/cycle-1/trials.csv")
    ran = [
        episode(300 + n, purpose="trial", release="v2", scene=rows[2 * n]["scene"], task=task)
        for n, task in enumerate(["Dance", rows[2]["task"].removeprefix("'").upper()])
    ]
    deliver(project.folder / "inbox/recordings/trials", ran)
    run_trials(project, {"v1": [], "v2": TASKS}, 3)
    trials = project.record().cycles[-1].stages["trials"]
    assert trials.metrics["pairs"] == 2 and "1 of the trials" in trials.warnings["other_task"]


def test_the_operator_and_the_robot_are_told_the_task(project, monkeypatch, capsys):
    planned, told = tasks_in(project.folder / "outbox/trials/cycle-1/trials.csv")[0], []

    def run_on(store, name, trial, *_):
        with Robot(store, name) as robot:
            running = robot._started()
            monkeypatch.setattr(running.listener, "take", lambda: (trial, running.named("v1")))
            with robot.episode(task="The program's own") as live:
                told.append((live.task, live.origin.task))
            with robot.episode(task="The program's own") as deaf:
                pass
            assert deaf.origin.task == "The program's own"

    monkeypatch.setattr("robot_flywheel.trial_session.session.run_on", run_on)
    monkeypatch.setattr(sys, "stdin", io.StringIO("\ns\n\n"))
    assert run_session(project, "arm", False, None, 1).done == 1
    assert told == [(planned, planned)] and f"Task: {planned}" in capsys.readouterr().err
