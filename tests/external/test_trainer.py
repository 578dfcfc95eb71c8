import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import numpy as np
import pytest

from robot_flywheel.catalogue.lineage import uses
from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.episodes.parquet import decode
from robot_flywheel.episodes.recording import read_recording
from robot_flywheel.episodes.video import read_frames
from robot_flywheel.labels.ledger import Consensus
from robot_flywheel.robot.child_process import LOG_HEAD, LOG_TAIL, ChildProcess
from robot_flywheel.state.lease import Busy, LeaseLost, hold
from robot_flywheel.state.project import Project
from robot_flywheel.store.local import LocalStore
from robot_flywheel.tasks.finetune import train_candidate
from robot_flywheel.tasks.promote import promote_or_keep
from robot_flywheel.training_set.samples import Sample, Samples
from tests.external.made_up import CAMERA, FRAMES, ended, episode, mix_in, python, run
from tests.support import contents, edit_settings, until

HANGS = """
import os, subprocess, sys, time
helper = subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(600)"])
print("step 1")
open("pids.partial", "w").write("%d %d" % (os.getpid(), helper.pid))
os.rename("pids.partial", "pids")
time.sleep(600)
"""


def script(code):
    return python(code, "{dataset}", "{incumbent}", "{output}")


def pids_in(folder):
    until((folder / "pids").exists)
    return [int(pid) for pid in (folder / "pids").read_text().split()]


def test_the_trainer_sees_the_training_split_alone_and_lineage_says_so(folder):
    result = run(folder, "finetune", train_candidate)
    assert "starting from ['README', 'model']" in result.outputs["trainer.log"].decode()
    project = Project(folder)
    catalogue = ProjectData(project, project.record()).catalogue
    table = catalogue.table
    assert set(table["split"]) == {"training", "validation", "holdout"}
    owners = {
        row.tobytes(): one.id for one in catalogue.episodes(table.index) for row in one.action
    }
    frames = decode((folder / "seen/data/chunk-000/file-000.parquet").read_bytes())
    seen = {owners[np.float32(row).tobytes()] for row in frames["action"].to_pylist()}
    training = table[table["split"].eq("training")]
    assert set(training.index[training["purpose"].eq("demonstration")]) <= seen
    assert seen <= set(training.index)
    assert {use.source.episode for use in uses(project, project.record())} == seen
    assert result.metrics["real_frames"] == len(frames)
    assert not list((folder / ".flywheel/training").iterdir())


def test_a_segment_keeps_its_own_pictures_and_simulated_ones_fill_their_share(folder, monkeypatch):
    edit_settings(folder, outside={"cameras": None})
    weights = np.array([1] * 3 + [0] * 2 + [1] * 3 + [2] * (FRAMES - 8))
    monkeypatch.setattr(
        "robot_flywheel.training_set.sample_weights.frame_weights", lambda *_: weights
    )
    mix, context, _ = mix_in(folder)
    mix.write(folder / "mix", context.project.store, context.settings)
    store = LocalStore(folder / "mix")
    frames = decode(store.get("data/chunk-000/file-000.parquet")).to_pandas()
    assert {(part.start, part.stop) for part in mix.contents.parts} == {(0, 3), (5, 12), (8, 12)}
    written = list(read_recording(store, "").episodes())
    for index, rows in frames.groupby("episode_index"):
        pictures = list(read_frames(store, written[index].videos[CAMERA], len(rows)))
        brightness = np.mean(pictures, axis=(1, 2, 3)) / 255
        np.testing.assert_allclose(brightness, np.vstack(rows["action"])[:, 0], atol=0.04)

    edit_settings(folder, outside={"cameras": []})
    made = [Sample.whole(episode(number), "expert") for number in range(200, 400)]
    mixed = mix_in(folder, simulated=Samples(made.copy))[0].contents
    assert mixed.frames("simulated") == 200 * FRAMES
    assert mixed.frames("real") == pytest.approx(200 * FRAMES * 0.4 / 0.6, rel=0.02)


def test_a_failure_is_not_imitated_and_a_missing_video_is_never_a_blank(folder):
    first, second, *_ = (part.episode for part in mix_in(folder)[0].contents.parts)
    mix, context, _ = mix_in(folder, {first: Consensus("failure", None, None, False)})
    assert first not in {part.episode for part in mix.contents.parts}

    (folder / context.data.catalogue.episodes([second])[0].videos[CAMERA].key).unlink()
    edit_settings(folder, outside={"cameras": [CAMERA]})
    mix, _, chosen = mix_in(folder)
    assert mix.contents.cameras == (CAMERA,)
    assert second not in {part.episode for part in mix.contents.parts}
    assert chosen.notes[0].startswith("1 of ")


@pytest.mark.parametrize(
    ("trainer", "message", "logged"),
    [
        (["./absent", "{dataset}", "{output}"], "could not start", "No such file"),
        (script("raise SystemExit('no GPU')"), "status 1. It last printed: no GPU", "\nno GPU"),
        (script("print('done')"), "holds nothing", "\ndone"),
        (script("import sys; open(sys.argv[3] + '/w', 'w')"), "holds nothing", "$ "),
        (script("import sys; open(sys.argv[3] + '/w', 'w').write('w' * 9999)"), "limit", "$ "),
        (script("import sys, os; os.mkfifo(sys.argv[3] + '/w')"), "neither a file", "$ "),
        (
            script("import sys, shutil; shutil.copytree(*sys.argv[2:], dirs_exist_ok=True)"),
            "gave v1 back unchanged",
            "$ ",
        ),
    ],
)
def test_a_trainer_that_fails_leaves_production_as_it_was(folder, trainer, message, logged):
    edit_settings(folder, outside={"trainer": trainer, "max_checkpoint_gb": 1e-6})
    project, before = Project(folder), contents(folder / "releases")
    result = run(folder, "finetune", train_candidate)
    assert result.code == "training failed" and message in result.summary
    run(folder, "promote", promote_or_keep)
    record = project.record()
    log = project.objects.get(record.cycles[0].stages["finetune"].outputs["trainer.log"])
    assert logged in log.decode()
    assert (record.deployment.production, len(record.releases)) == ("v1", 1)
    assert record.open_cycle is None
    assert contents(folder / "releases") == before


def test_the_log_is_bounded_and_has_no_secret(folder, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "made-up-secret")
    code = "import os\nfor n in range(50_000): print(n, os.environ['HF_TOKEN'])\nraise OSError"
    edit_settings(folder, outside={"trainer": [*script(code), "--key=made-up-secret"]})
    log = run(folder, "finetune", train_candidate).outputs["trainer.log"].decode()
    assert len(log) < LOG_HEAD + LOG_TAIL
    assert all(part in log for part in ("\n0 ***", "left out]", "\n49999 ***", "\nOSError"))
    assert "secret" not in log and "made-up-" not in log
    assert (folder / ".flywheel/logs/trainer.log").read_text() == log


def test_a_trainer_that_hangs_is_killed_with_all_that_it_started(folder, monkeypatch):
    edit_settings(folder, outside={"trainer": script(HANGS), "trainer_hours": 1})
    clock = type("Clock", (), {"monotonic": lambda: 4000 * (folder / "pids").exists()})
    monkeypatch.setattr("robot_flywheel.models.process.time", clock)
    monkeypatch.setattr("robot_flywheel.models.process.LOOK_S", 0.05)
    result = run(folder, "finetune", train_candidate)
    assert result.code == "training failed" and "outside.trainer_hours" in result.summary
    assert b"\nstep 1" in result.outputs["trainer.log"]
    until(lambda: all(map(ended, pids_in(folder))), 20)


def test_the_lease_outlives_its_term_and_losing_it_stops_the_trainer(folder, monkeypatch):
    edit_settings(folder, outside={"trainer": script(HANGS), "trainer_hours": 0.02})
    monkeypatch.setattr("robot_flywheel.state.lease.TERM", timedelta(seconds=0.9))
    monkeypatch.setattr("robot_flywheel.models.process.LOOK_S", 0.05)
    project = Project(folder)
    with ThreadPoolExecutor(1) as pool:
        training = pool.submit(run, folder, "finetune", train_candidate)
        pids, first = pids_in(folder), project.record().lease
        monkeypatch.setattr("robot_flywheel.state.lease.TERM", timedelta(minutes=2))
        until(lambda: project.record().lease.expires_at > first.expires_at + timedelta(minutes=1))
        with pytest.raises(Busy), hold(folder):
            pass
        with hold(folder, timedelta(minutes=1), seize=True), pytest.raises(LeaseLost):
            training.result(30)
    until(lambda: all(map(ended, pids)), 20)
    assert "finetune" not in project.record().cycles[0].stages


def test_a_trainer_that_starts_its_own_process_group_is_stopped_whole(tmp_path):
    child = ChildProcess(python(f"import os; os.setpgid(0, 0){HANGS}"), tmp_path)
    pids = pids_in(tmp_path)
    child.stop()
    until(lambda: all(map(ended, pids)), 20)


@pytest.mark.parametrize("start", ["", "import os; os.setpgid(0, 0)"])
def test_killing_the_flywheel_kills_the_trainer(tmp_path, start):
    code = "import json, sys; from robot_flywheel.robot.child_process import ChildProcess\n"
    code += "child = ChildProcess(json.loads(sys.argv[1]), sys.argv[2]); child.process.wait()"
    with subprocess.Popen(
        [sys.executable, "-c", code, json.dumps(python(start + HANGS)), tmp_path]
    ) as own:
        pids = pids_in(tmp_path)
        own.kill()
    until(lambda: all(map(ended, pids)), 20)
