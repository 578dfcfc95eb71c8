"""A user's policy, demonstrations and site, with a linear policy standing in for LeRobot's."""

import json
import re
import sys
from pathlib import Path

import numpy as np
import pytest

from robot_flywheel.demo.demo import Demo, Setup
from robot_flywheel.demo.scripted_site import ScriptedSite
from robot_flywheel.episodes.channels import Channel
from robot_flywheel.episodes.lerobot.write import write_lerobot
from robot_flywheel.errors import FlywheelError, InputError
from robot_flywheel.labels.read import read_delivery
from robot_flywheel.labels.taxonomy import Taxonomy
from robot_flywheel.operations.consistency import check_settings
from robot_flywheel.robot.adapter_pool import reusing_adapters
from robot_flywheel.sheets.sheet import write_sheet
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.sim_site.description import site_around, site_for
from robot_flywheel.sim_site.request import Request
from robot_flywheel.simulators.kinds.gymnasium import open_env
from robot_flywheel.state.action_limits import action_limits
from robot_flywheel.state.project import Project
from robot_flywheel.store.local import LocalStore
from tests.external import linear
from tests.support import edit_settings, in_process

ROOT, STATE = Path(__file__).parents[2], "observation.state"
POINT = ROOT / "tests/envs/point.py"
ENV = {"cell": f"gymnasium:{POINT}:bare", "expert": f"{POINT}:expert"}
TIMID = 0.9 * np.vstack([-np.eye(2), np.eye(2)])
"""It reaches only the nearer goals in time."""
PYTHON = f"""#!/bin/sh
case "$1" in
  -c) ;;
  *serve.py) echo >> "$0.starts"; exec {sys.executable} "$1" {linear.__file__};;
  *) exec {sys.executable} {linear.__file__} "$2" "$3" "$4";;
esac
"""
GIVES_UP = """
make, steer = bare, expert
expert = lambda seen: steer(seen) * (seen[2] < 0.45)
"""
"""So that some corrections fail."""
OFF = {"enabled": False}
SMALL = {
    "pretrain": {"episodes": 10},
    "calibration": OFF,
    "triage": {"label_budget": 6, "correction_budget": 10},
    "evaluation": {"sim_episodes": 40, "holdout": OFF, "shadow": OFF},
}
"""A linear policy cannot follow the expert to its limits and stay within them."""


@pytest.fixture(autouse=True)
def python(tmp_path, monkeypatch):
    monkeypatch.setattr("robot_flywheel.tracking.mirror.mirror", lambda *_: {})
    (path := tmp_path / "python").write_text(PYTHON)
    path.chmod(0o755)
    monkeypatch.setenv("LEROBOT_PYTHON", str(path))
    monkeypatch.chdir(tmp_path)


def checkpoint(matrix=TIMID, name="checkpoint"):
    folder, (inputs, actions) = linear.save(Path(name).absolute(), matrix), np.shape(matrix)
    config = {
        "type": "act",
        "input_features": {STATE: {"type": "STATE", "shape": [inputs]}},
        "output_features": {"action": {"shape": [actions]}},
    }
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "policy_preprocessor.json").write_text('{"steps": []}')
    return folder


def demonstrations(fps=10):
    env, folder = open_env(ENV), Path(f"shown-{fps}").absolute()
    named = {STATE: Channel.of(x="m", y="m", goal_x="m", goal_y="m")}
    channels = env.channels.but(fps=fps, observations=named, action=Channel(names=("vx", "vy")))
    shown = [one.episode for one in env.expert()(env.draw(Scenes.numbered(16)))]
    write_lerobot(LocalStore(folder), "", channels, shown, "Go to the goal")
    return folder


def test_the_manuals_site_plays_a_cycle_and_improves_a_policy_below_the_minimum(
    monkeypatch, capsys
):
    page = (ROOT / "docs/simulator.md").read_text().partition("## Script your own site")[2]
    script = re.search(r"```python\n(.*?)```", page, re.S)[1]
    assert len([line for line in script.splitlines() if line]) <= 15
    Path("my_env.py").write_text(POINT.read_text() + GIVES_UP)
    monkeypatch.syspath_prepend(Path.cwd())
    named = "--env", "my_env.py:make", "--expert", "my_env.py:steer"
    in_process("init", "my-line", *named, "--policy", checkpoint())
    edit_settings(Path("my-line"), **SMALL)
    exec(script, {})
    before, after = map(float, capsys.readouterr().out.split()[-2:])
    record = Project("my-line").record()
    (cycle,) = record.cycles
    assert cycle.conclusion == "promoted", cycle.reason
    assert after > before + 0.3
    assert cycle.metrics["production_success_n"] == 100
    assert cycle.metrics["sim_success_rate"] < 0.9
    assert "hurry" in [one.action for one in record.decisions]
    assert len(ScriptedSite("my-line", None).outcomes) == 110


def test_a_script_is_told_what_it_leaves_out():
    in_process("init", "line", "--env", f"{POINT}:bare", "--policy", checkpoint())
    site = ScriptedSite("line", lambda policy, *_: policy({"state": [0] * 4}))
    with pytest.raises(FlywheelError, match=r"delivered nothing.*waiting for"):
        list(site.cycle())
    with pytest.raises(InputError, match=f"Give {STATE} at every step, as 4 numbers"):
        site.produce(1)


def test_a_request_takes_labels_as_bools_or_cells(tmp_path):
    store, items = LocalStore(tmp_path), [f"ep-{number}" for number in (1, 1, 2, 3)]
    rows = [{"episode": one} for one in items]
    store.put("batch/labels.csv", write_sheet(["episode", "annotator", "outcome"], rows))
    request = Request(store, "batch")
    assert (request.to_label, request.to_correct, request.trials) == (items, [], [])
    with pytest.raises(InputError, match="has 4 labels, and 1 were answered"):
        request.label([True])
    request.label([True, False, None, {"outcome": "failure", "onset": 3}])
    sheet, env = store.get("inbox/labels/batch.csv"), open_env(ENV)
    labels = read_delivery(sheet, "batch.csv", Taxonomy(), dict.fromkeys(items, 9), env.channels)
    assert [(one.annotator, one.outcome, one.onset) for one in labels] == [
        ("script-1", "success", None),
        ("script-2", "failure", None),
        ("script-1", "unknown", None),
        ("script-1", "failure", 3),
    ]


def test_a_request_refuses_a_trial_of_a_policy_that_its_plan_lacks(tmp_path, monkeypatch):
    monkeypatch.setattr("robot_flywheel.sim_site.request.read_key", lambda *_: {"A": "v1"})
    (store := LocalStore(tmp_path)).put("plan/trials.csv", b"scene,policy\n1,A\n2,C\n")
    with pytest.raises(InputError, match=r"plan/trials\.csv has a row for the policy 'C'"):
        list(Request(store, "plan").trials)


def test_an_environments_site_runs_a_checkpoint_in_one_adapter_for_many_shards():
    site = site_around(ENV).but(faults={})
    demo = Demo(Path("demo"), Setup(seed=0, quick=False, site=site, policy=checkpoint(5 * TIMID)))
    Path("python.starts").unlink()
    with reusing_adapters():
        assert [demo.site(1).true_success("v1", scenes) for scenes in (9, 10, 11)] == [1] * 3
    assert Path("python.starts").read_text() == "\n"


def test_a_cells_site_runs_a_checkpoint_and_a_demo_that_never_began_binds_to_nothing():
    site = site_for("pick-place").but(episodes_per_quarter=2)
    with pytest.raises(InputError, match=r"does not fit pick-place: its observation.state has 4"):
        Demo(Path("demo"), Setup(seed=0, quick=False, site=site, policy=checkpoint()))
    named = site.cell_in(1).channels.named
    still = checkpoint(np.zeros([len(named[key].names) for key in (STATE, "action")]), "still")
    demo = Demo(Path("demo"), Setup(seed=0, quick=False, site=site, policy=still))
    demo.site(1).produce()
    assert demo.advance().episodes == 2


def test_an_environment_takes_the_names_of_its_demonstrations():
    in_process("init", "line", "--env", f"{POINT}:bare", "--from", demonstrations())
    project = Project("line")
    check_settings(project, project.record())
    assert project.settings.channels.observations[STATE].units == ("m",) * 4
    assert (project.settings.job, list(action_limits(project))) == ("Go to the goal", ["vx", "vy"])


def test_demonstrations_that_do_not_fit_are_refused_and_leave_nothing():
    for env, shown, message in (
        ("filmed", demonstrations(), "has 4 numbers in observation.state, .* has 2 numbers in"),
        ("bare", demonstrations(fps=20), "it runs at 20 Hz"),
    ):
        ran = in_process("init", "line", "--env", f"{POINT}:{env}", "--from", shown, status=2)
        assert re.search(message, " ".join(ran.stderr.split()))
        assert not Path("line").exists()


def test_with_no_expert_demonstrations_train_the_first_release():
    site, python = site_around({"cell": ENV["cell"]}), str(Path("python").absolute())
    outside = {
        "trainer": [python, "train", "{dataset}", "{incumbent}", "{output}"],
        "adapter": [python, "{adapters}/serve.py"],
    }
    gate = SMALL["evaluation"] | {"max_trial_pairs": 20, "ask_if_inconclusive": False}
    settings = {"outside": outside, "evaluation": gate}
    setup = Setup(seed=0, quick=True, site=site)
    demo = Demo(Path("demo"), setup, demonstrations(), **settings)
    demo.true_scenes = 16
    demo.run_cycle()
    result = demo._result(1)
    assert [(one.quarter, one.version) for one in result.releases] == [(2, "v1")]
    assert 0 < result.sim_success < demo.project.settings.evaluation.min_sim_success
