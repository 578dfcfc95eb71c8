"""`flywheel trial`, with an operator's answers piped in."""

import io
import json
import re
import subprocess
import sys
import time

import numpy as np
import pytest

from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.errors import FlywheelError, InputError
from robot_flywheel.evaluation.plans import plan_files, plan_trials
from robot_flywheel.flows.review import review
from robot_flywheel.inbox.intake import ingest_outcomes
from robot_flywheel.robot.client import Robot
from robot_flywheel.services.advancing import advance_project
from robot_flywheel.sheets.sheet import read_sheet
from robot_flywheel.state.lease import hold
from robot_flywheel.store.selection import Selection, read_or_blank, selection_key
from robot_flywheel.trial_session.session import run_session
from tests.support import BIN, fill_in, flywheel, refreeze, rows_of, tie_the_trials, until

pytestmark = pytest.mark.usefixtures("without_mlflow")


@pytest.fixture
def project(demo_at):
    return demo_at("trials").project


@pytest.fixture
def walk(monkeypatch):
    def run(project, *lines, robot="arm-1", by_hand=True):
        monkeypatch.setattr(sys, "stdin", io.StringIO("".join(f"{line}\n" for line in lines)))
        return run_session(project, robot, by_hand, None, 1)

    return run


def plan_of(project):
    return ProjectData(project, project.record()).plans[-1]


def answers(plan, good):
    """Every line for a plan in which only the releases in `good` succeed."""
    for scene, code in plan.trials:
        yield from ["", "s" if plan.arms[code] in good else "f", ""]
        yield from ["can"] * (code == scene.order[0])


def sheet_of(project):
    return rows_of(project.folder / "inbox/outcomes/walk-cycle-1.csv")


def read_in(project):
    with hold(project.folder) as lease:
        lease.commit(ingest_outcomes(project, lease.record).record)
    return ProjectData(project, project.record()).trial_rows("cycle-1")


def started(project):
    command = [BIN / "flywheel", "trial", "--project", project.folder, "--robot", "arm-1", "--json"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([*command, "--operator", "Ann"], text=True, **pipes)


def told(process, typed, awaited):
    process.stdin.write(typed)
    process.stdin.flush()
    said = ""
    while awaited not in said:
        said += (more := process.stderr.read(1))
        assert more, said
    return said


def origin_of(robot, **given):
    with robot.episode(**given) as live:
        return live.origin


def test_the_robot_runs_each_selected_arm_once_and_the_operator_sees_no_version(project):
    plan, said = plan_of(project), ""
    with Robot(project.folder, "arm-1") as robot, Robot(project.folder, "arm-2") as other:
        walk = started(project)
        try:
            for typed, (scene, code) in zip(("\n", "s\nc\nBox\n\n"), plan.trials, strict=False):
                said += told(walk, typed, "is ready")
                assert origin_of(other).purpose == "production"
                assert origin_of(robot, purpose="correction").purpose == "correction"
                with robot.episode(scene="the line's own") as live:
                    assert (live.code, live.level) == (code, None)
                origin = live.origin
                assert (origin.release, origin.scene) == (plan.arms[code], scene.name)
                assert (origin.purpose, origin.operator) == ("trial", "Ann")
                assert origin_of(robot).purpose == "production"
            stdout, stderr = walk.communicate("a\n\n", timeout=60)
        finally:
            walk.kill()
    assert (walk.returncode, json.loads(stdout)["done"]) == (0, 2), stderr
    assert plan.scenes[0].name in said and not re.search(r"\bv\d", said + stdout + stderr)
    columns = ("outcome", "collision", "product", "robot", "note")
    assert [[row[one] for one in columns] for row in sheet_of(project)[:2]] == [
        ["success", "x", "box", "arm-1", ""],
        ["failure", "", "", "arm-1", "aborted"],
    ]


def test_a_killed_walk_captures_no_production(project, monkeypatch):
    monkeypatch.setattr("robot_flywheel.robot.trial_listener.LAPSE_S", 0.7)
    with Robot(project.folder, "arm-1") as robot, started(project) as walk:
        try:
            told(walk, "\n", "is ready")
        finally:
            walk.kill()
            walk.wait()
        assert read_or_blank(project.store, selection_key("arm-1"), Selection)[0].trial
        handed = [project.store.get(one.key) for one in project.store.list("outbox/trials")]
        assert not any(b'"version"' in data for data in handed)
        assert origin_of(robot).purpose == "production"
    monkeypatch.setattr(time, "sleep", lambda _: pytest.fail("it waited for that walk again"))
    with Robot(project.folder, "arm-1") as robot:
        assert origin_of(robot).purpose == "production"


def test_a_trial_that_ran_as_its_walk_died_is_not_run_again(project, walk):
    with started(project) as dying:
        try:
            told(dying, "\n", "Do not start it yet")
            until(lambda: project.store.list("releases/trials/.selected"))
            with Robot(project.folder, "arm-1") as robot:  # a program started for this one episode
                assert origin_of(robot).purpose == "trial"
                dying.kill()
        finally:
            dying.kill()
    assert walk(project, "aborted", "", "", by_hand=False).done == 1
    assert sheet_of(project)[0]["outcome"] == "failure"


def test_a_robot_that_does_not_answer_leaves_nothing_selected(project, walk):
    with pytest.raises(FlywheelError, match="did not answer"):
        walk(project, "", "s", by_hand=False)
    assert read_or_blank(project.store, selection_key("arm-1"), Selection)[0].trial is None
    with pytest.raises(InputError, match="arm-1, arm-2"):
        walk(project, robot=None, by_hand=False)


def test_it_resumes_within_a_trial_and_a_correction_reaches_the_record(project, walk):
    assert walk(project, "", "s").sheet is None
    with pytest.raises(InputError, match="not an incident"):
        walk(project, "dent")
    assert walk(project, "near miss", "can", "", "s", "back", "f", "", "stop").done == 2
    rows = read_in(project)
    assert [(row.success, row.incidents.near_miss) for row in rows] == [
        (True, True),
        (False, False),
    ]
    assert walk(project, "back", "s", "d").done == 2
    _, second = read_in(project)
    assert (second.success, second.incidents.damage) == (True, True)


@pytest.mark.parametrize("read_between", [True, False])
def test_it_goes_on_from_a_later_sheet_and_keeps_its_corrections(project, walk, read_between):
    walk(project, "", "s", "", "can")
    if read_between:
        with hold(project.folder) as lease:
            lease.commit(ingest_outcomes(project, lease.record).record)
    fill_in(
        project.folder / "outbox/trials/cycle-1/trials.csv",
        project.folder / "inbox/outcomes/z-by-hand.csv",
        lambda number, _: {"outcome": "failure" * (number < 3)},
    )
    if not read_between:
        with pytest.raises(InputError, match=r"z-by-hand\.csv, and they disagree"):
            walk(project)
        return
    assert walk(project, "", "s", "").done == 4
    assert [row["outcome"] for row in sheet_of(project)[:5]] == ["failure", "", "", "success", ""]


def test_it_stops_at_the_scene_where_advance_has_enough(demo_at, walk, capsys):
    project = demo_at("trials").project
    refreeze(project, evaluation={"safety": dict.fromkeys(("collision", "near_miss", "damage"))})
    walked = walk(project, *answers(plan_of(project), {"v2"}))
    assert (walked.ended, walked.needs_more) == ("enough", False)
    assert not re.search(r"\bv\d", capsys.readouterr().err + walked.message)
    status = advance_project(project.folder)
    assert status.production == "v2"
    assert 2 * {one.stage: one for one in status.stages}["trials"].metrics["pairs"] == walked.done
    answer = flywheel("trial", "--project", project.folder, "--json", input="").json
    assert (answer["ended"], answer["plan"]) == ("no plan", None)


def test_it_walks_an_extension_in_the_users_own_scenes(demo_at, walk, capsys):
    demo = demo_at("trials")
    gate = {"max_canary_pairs": 0, "ask_if_inconclusive": True, "scenes": ["Near", "Far"]}
    refreeze(demo.project, evaluation=gate)
    tie_the_trials(demo)
    review(str(demo.folder), "extend", 2)
    walked = walk(demo.project, *answers(plan_of(demo.project), {"v1", "v2"}))
    assert (walked.plan, walked.ended, walked.done) == ("cycle-1-more-1", "complete", 4)
    assert (
        sorted(re.findall(r"Setup: (\w+)", capsys.readouterr().err)) == ["Far"] * 2 + ["Near"] * 2
    )


def test_it_walks_the_regression_suite(project, walk, capsys):
    refreeze(project, evaluation={"regression": {"protected": ["dented"], "slice_scenes": 2}})
    with hold(project.folder) as lease:
        cycle = lease.record.cycles[-1]
        earlier = {k: v for k, v in cycle.stages.items() if k not in ("regression", "trials")}
        lease.commit(lease.record.with_cycle(cycle.but(stages=earlier)))
    advance_project(project.folder)
    walked = walk(project, *answers(plan_of(project), {"v1", "v2"}))
    assert (walked.plan, walked.ended, walked.done) == ("cycle-1-regression", "complete", 4)
    assert capsys.readouterr().err.count("Setup: dented") == 4


def test_descriptions_are_dealt_evenly_into_fresh_scenes():
    words = ["left, upright", "right", "=middle"]
    plan = plan_trials("cycle-1", "v2", "v1", 100, 100, descriptions=words)
    setups = np.array([scene.setup for scene in plan.scenes])
    counts = (setups[:, None] == np.array(words)).cumsum(axis=0)
    assert np.ptp(counts, axis=1).max() == 1 and counts[-1].sum() == 100
    assert len({tuple(row) for row in setups[:99].reshape(-1, 3)}) > 1
    assert not any(scene.slices for scene in plan.scenes)
    files = plan_files(plan)
    rows = read_sheet(files["trials.csv"], "", ["setup"]).rows
    assert [row.text("setup") for row in rows] == setups.repeat(2).tolist()
    assert b"anew" in files["README.md"]
