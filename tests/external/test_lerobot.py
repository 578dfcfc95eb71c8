"""The real LeRobot, with the shipped settings. Labels and trial outcomes are made up."""

import json
import os
import subprocess
from pathlib import Path

import pytest
import yaml

from robot_flywheel import adapters
from robot_flywheel.adapters.lerobot_checkpoint import Checkpoint
from robot_flywheel.config.external import filled
from robot_flywheel.episodes.episode import Origin
from robot_flywheel.episodes.opening import open_recording
from robot_flywheel.evaluation.holdout import replay
from robot_flywheel.operations.create import create_from
from robot_flywheel.operations.export import export_real
from robot_flywheel.robot.release import load_release
from robot_flywheel.services.advancing import advance_project
from robot_flywheel.state.project import Project
from robot_flywheel.store.local import LocalStore
from tests.episodes.foreign import Foreign
from tests.external.made_up import CAMERA, FEW, STATE, episode, record
from tests.operations.test_export import project_of
from tests.support import edit_settings, fill_in, in_process

pytestmark = pytest.mark.lerobot

SMALL = [
    *("--policy.dim_model=64", "--policy.n_heads=2", "--policy.dim_feedforward=128"),
    *("--policy.n_encoder_layers=1", "--policy.n_vae_encoder_layers=1", "--policy.chunk_size=10"),
    *("--policy.n_action_steps=5", "--policy.pretrained_backbone_weights=null"),
    *("--policy.optimizer_lr=1e-3", "--policy.device=cpu", "--num_workers=0", "--batch_size=16"),
]
CONTINUED = """
import sys, numpy as np
from pathlib import Path
from safetensors.numpy import load_file

start, output = map(Path, sys.argv[1:])
before, after = start.glob("policy_*.safetensors")
for file in (before, after):
    old, new = load_file(file), load_file(output / file.name)
    for key in (key for key in old if "environment" not in key):
        np.testing.assert_array_equal(new[key], old[key], err_msg=key)
old, new = (load_file(one / "model.safetensors") for one in (start, output))
assert 0 < max(np.abs(new[key] - old[key]).max() for key in old if ".unet." in key) < 0.01
"""


@pytest.fixture
def shipped(monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    text = (adapters.FOLDER / "lerobot-act.yaml").read_text()
    text = text.replace("/path/to/lerobot/bin/python", os.environ["LEROBOT_PYTHON"])
    outside = yaml.safe_load(text)["outside"]
    return lambda steps: outside | {"trainer": [*outside["trainer"], *SMALL, f"--steps={steps}"]}


def label(folder):
    sheet = Path(advance_project(folder).request, "labels.csv")
    fill_in(sheet, folder / "inbox/labels/made-up.csv", lambda *_: {"outcome": "success"})
    waiting = advance_project(folder)
    stages = {line.stage: line for line in waiting.stages}
    assert stages["finetune"].status == "done", stages["finetune"].summary
    print(*(f"{line.stage}, {line.status}: {line.summary}" for line in waiting.stages), sep="\n")
    return waiting, stages


def test_act_trains_on_the_mixs_video_and_is_judged_on_the_recordings(
    shipped, tmp_path, prefect_server
):
    folder, shown = tmp_path / "filmed", [episode(number) for number in range(20)]
    create_from(folder, record(tmp_path / "shown", shown), Origin())
    edit_settings(folder, outside=shipped(5), triage=FEW)
    _, stages = label(folder)
    assert f"with video from {CAMERA}" in stages["finetune"].summary
    config = json.loads((folder / "releases/v1/checkpoint/config.json").read_text())
    assert set(config["input_features"]) == {STATE, CAMERA}
    assert stages["holdout"].metrics["candidate_error"] > 0


def test_a_state_and_an_action_in_several_features_reach_the_adapter(shipped, tmp_path):
    made = Foreign(tmp_path / "set")
    for name in (
        "observation.states.arm",
        "observation.states.hand",
        "actions.arm",
        "actions.hand",
    ):
        made.add(name, lambda episode, frame, name=name: [frame / 8, episode + len(name) / 10])
    for row in made.rows:
        del row["observation.state"], row["action"]
    project = project_of(made.write(), tmp_path / "p")
    export_real(project, LocalStore(tmp_path / "out"), [])
    edit_settings(project.folder, outside=shipped(2))
    places = {"dataset": "out", "incumbent": "none", "output": "first", "seed": 100}
    subprocess.run(filled(shipped(2)["trainer"], **places), cwd=tmp_path, check=True)
    in_process("register", tmp_path / "first", cwd=project.folder)
    adapter = Project(project.folder).settings.outside.adapter_in(project.folder)
    policy = load_release(project.store, "v1").through(adapter).policy()
    (ours,) = replay(policy, list(open_recording(made.folder).episodes())[:1])
    assert ours.action.shape == (8, 4)


@pytest.fixture(scope="module")
def checkpoints(tmp_path_factory):
    folder, oracle = tmp_path_factory.mktemp("small"), Path(__file__).with_name("lerobot_oracle.py")
    command = [os.environ["LEROBOT_PYTHON"], oracle, adapters.FOLDER, folder]
    env = os.environ | {"HF_HUB_OFFLINE": "1"}
    return folder, subprocess.run(command, env=env, capture_output=True, text=True)


@pytest.mark.cut
def test_the_adapters_actions_are_lerobots_own_for_act_and_diffusion(checkpoints):
    _, compared = checkpoints
    assert compared.returncode == 0, compared.stderr[-3000:]


@pytest.mark.cut
def test_a_project_fine_tunes_its_diffusion_policy_with_the_policys_own_statistics(
    checkpoints, tmp_path, monkeypatch
):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    start, folder, output = checkpoints[0] / "diffusion", tmp_path / "p", tmp_path / "tuned"
    dataset = record(tmp_path / "rollout_a", [episode(number) for number in range(3)])
    in_process("init", folder, "--from", dataset, "--policy", start)
    trainer = [*Project(folder).settings.outside.trainer, "--num_workers=0", "--batch_size=2"]
    places = {"dataset": dataset, "incumbent": start, "output": output, "seed": 100, "steps": 2}
    subprocess.run(filled(trainer, **places), check=True)

    before, after = Checkpoint(start), Checkpoint(output)
    assert after.renamed == before.renamed != {}
    assert after.cameras == {CAMERA: (16, 16)}
    subprocess.run([os.environ["LEROBOT_PYTHON"], "-c", CONTINUED, start, output], check=True)
