"""A real robot's video through a pretrained encoder. The labels are made up."""

import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from mlflow import MlflowClient
from typer.testing import CliRunner

from robot_flywheel.annotation import triage_pool
from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.cli.main import app
from robot_flywheel.episodes.episode import SIGHT
from robot_flywheel.episodes.lerobot.write import write_lerobot
from robot_flywheel.episodes.opening import open_recording, store_of
from robot_flywheel.episodes.sight import filmed_blocks
from robot_flywheel.episodes.video import read_frames
from robot_flywheel.errors import InputError
from robot_flywheel.models.encoders.pretrained import pretrained_sight
from robot_flywheel.robot.client import Robot
from robot_flywheel.services.advancing import advance_project
from robot_flywheel.state.project import Project
from robot_flywheel.store.local import LocalStore
from robot_flywheel.triage.score import SIGNALS
from tests.robot.bench import deploy
from tests.support import edit_settings, fill_in

MODEL, CAMERA, STATE = "timm/resnet18.a1_in1k", "observation.images.top", "observation.state"


def flywheel(*arguments):
    """In this process, which has imported torch already."""
    done = CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout)


def test_without_the_extra_the_message_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "timm", None)
    with pytest.raises(InputError, match=r"robot-flywheel\[vision\]"):
        pretrained_sight(MODEL, {CAMERA: (48, 64)}, 32)


@pytest.mark.pretrained
def test_the_dobot_video_goes_through_the_encoder_triage_and_training(
    data, tmp_path, prefect_server, monkeypatch
):
    folder, dataset = tmp_path / "dobot", data / "lerobot/dobot-cr5-v2.1"
    flywheel("init", folder, "--from", dataset, "--encoder", MODEL, "--encoder-size", 64)
    monkeypatch.setitem(sys.modules, "timm", None)  # only `init` needs it
    edit_settings(folder, finetune={"steps": 50}, triage={"label_budget": 4})
    with mock.patch.object(triage_pool, "select", wraps=triage_pool.select) as select:
        asked = advance_project(folder)
    project = Project(folder)
    catalogue = ProjectData(project, project.record()).catalogue
    episodes = catalogue.episodes(catalogue.table.index)
    assert [one.index for one in episodes if filmed_blocks(one, [CAMERA])] == [0, 1, 2, 3]
    assert set(catalogue.table["split"][:4]) == {"training"}
    triaged, scores = select.call_args.args[:2]
    strange = np.flatnonzero(scores.sigmas[:, SIGNALS.index("sight")])
    assert {triaged.ids[row] for row in strange} == {one.id for one in episodes[:4]}

    sheet, labels = Path(asked.request, "labels.csv"), folder / "inbox/labels/made-up.csv"
    fill_in(sheet, labels, lambda *_: {"outcome": "ok"})
    assert advance_project(folder).waiting_for == "trials"
    uri = f"sqlite:///{folder}/.flywheel/mlflow.db"
    run = MlflowClient(uri, uri).get_model_version_by_alias("dobot", "candidate")
    assert Path(run.source.removeprefix("file://"), "encoder.onnx").is_file()

    site = LocalStore(tmp_path / "site")
    deploy(site, ProjectData(project, project.record()).release("v1"))
    first = episodes[0]
    (frame,) = read_frames(project.store, first.videos[CAMERA], 1)
    actions = []
    with Robot(site, "arm") as robot:
        for picture in (frame, frame // 20):
            with robot.episode() as live:
                actions.append(live.act({STATE: first.observations[STATE][0], CAMERA: picture})[0])
    assert not np.allclose(*actions)
    sent = next(open_recording(site.root / "inbox/recordings").episodes())
    assert sent.observations[SIGHT][0] == pytest.approx(first.observations[SIGHT][0], abs=1e-3)
    assert list(sent.videos) == [CAMERA]


@pytest.mark.pretrained
def test_plain_triage_finds_the_lights_going_off_with_a_model_from_a_folder(data, tmp_path):
    from huggingface_hub import hf_hub_download

    for name in ("config.json", "model.safetensors"):
        shutil.copy(hf_hub_download(MODEL, name), tmp_path / name)
    dataset, episodes = data / "lerobot/dobot-cr5-v2.1", []
    recording = open_recording(dataset)
    for one in list(recording.episodes())[:4]:
        pictures = np.array(list(read_frames(store_of(dataset), one.videos[CAMERA], 30, (96, 128))))
        if one.index == 1:
            pictures[20:] //= 20
        start = {key: getattr(one, key)[:30] for key in ("timestamps", "action", "takeover")}
        state = {STATE: one.observations[STATE][:30]}
        episodes.append(replace(one, **start, observations=state, pictures={CAMERA: pictures}))
    write_lerobot(LocalStore(tmp_path / "set"), "", recording.channels, episodes, "Job")
    answer = flywheel("triage", tmp_path / "set", "--encoder", tmp_path)
    seen = [(one["episode"], one["frame"]) for one in answer["queue"] if "camera" in one["reason"]]
    assert (seen, answer["unfilmed"]) == ([(1, 20)], 0)
