"""`kill -9`, again and again along one cycle, changes nothing about how it ends."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest
from mlflow import MlflowClient

from robot_flywheel.state.project import Project
from robot_flywheel.state.report_file import has_page
from robot_flywheel.tracking.sync import local_uri
from tests.shared_demo import SharedDemo
from tests.support import contents

EVERY_POINT = [
    ("after", "fsync"),
    ("after", "cycles=1"),
    ("after", "training"),
    ("after", "pretrain=done"),
    ("after", "put releases/v1/policy.onnx"),
    ("before", "swap releases/current.json v1"),
    ("after", "mlflow create_run"),
    ("after", "mlflow log_artifacts"),
    ("after", "mlflow create_model_version"),
    ("before", "read=inbox/recordings"),
    ("after", "read=.*inbox/outcomes"),
    ("after", "collect=done"),
    ("before", "triage=done"),
    ("after", "put outbox/batches/cycle-1/labels.csv"),
    ("after", "read=.*inbox/labels"),
    ("after", "labels=done"),
    ("after", "put outbox/batches/cycle-1-gold/labels.csv"),
    ("after", "calibrate=done"),
    ("before", "finetune=done"),
    ("after", "put releases/v2/policy.onnx"),
    ("after", "simulation=done"),
    ("after", "put outbox/trials/cycle-1/trials.csv"),
    ("before", "mlflow create_model_version"),
    ("after", "trials=done"),
    ("after", "promote=done"),
    ("after", "swap releases/current.json v2"),
    ("before", "put reports/cycle-1.html"),
    ("after", "mlflow alias"),
]
AFTER_THE_TRIALS = [
    ("after", "trials=done"),
    ("after", "promote=done"),
    ("after", "mlflow alias"),
]


def timeless(record):
    """Without the clock, the project's random id and the inboxes' file times."""
    times = {"started_at": True, "ended_at": True, "wait": {"deadline"}}
    cycle = {"opened_at": True, "closed_at": True, "stages": {"__all__": times}}
    inner = {"cycles": {"__all__": cycle}, "decisions": {"__all__": {"at"}}}
    return record.model_dump(exclude={"id": True, "intake": True, **inner})


def in_mlflow(project):
    client = MlflowClient(local_uri(project), local_uri(project))
    runs = client.search_runs([client.get_experiment_by_name("project").experiment_id])
    return (
        sorted(
            (run.info.run_name, run.info.status, sorted(run.data.metrics.items())) for run in runs
        ),
        sorted((one.version, one.tags["digest"]) for one in client.search_model_versions()),
        client.get_registered_model("project").aliases,
    )


def published(folder):
    files = contents(folder).items()
    return {key: digest for key, digest in files if key.startswith(("outbox", "releases"))}


def killed(demo, points):
    """Gives the stages that had finished at some kill."""
    finished = {}
    for when, event in points:
        program = [sys.executable, "-m", "tests.flows.crashing", demo.folder, when, event]
        ran = subprocess.run(program, capture_output=True, text=True, cwd=Path(__file__).parents[2])
        assert ran.returncode == -signal.SIGKILL, f"{when} {event}: {ran.stderr}"
        for cycle in demo.project.record().cycles:
            finished = {name: one for name, one in cycle.stages.items() if not one.wait} | finished
    return finished


def survives(demo, points, undisturbed):
    finished = killed(demo, points)
    demo.run(1)

    record = demo.project.record()
    assert finished.items() <= record.cycles[0].stages.items(), "a finished stage was redone"
    assert timeless(record) == timeless(undisturbed.project.record())
    assert published(demo.folder) == published(undisturbed.folder)
    assert has_page(demo.project, record, record.cycles[0])
    assert in_mlflow(demo.project) == in_mlflow(undisturbed.project)


@pytest.mark.crashes
def test_kills_from_the_trials_to_the_promotion(demo_at, quick_demo):
    survives(demo_at("trials"), AFTER_THE_TRIALS, quick_demo.demo)


@pytest.mark.crashes
def test_kills_from_the_first_delivery_to_the_batch(demo_at, quick_demo):
    demo, undisturbed = demo_at("recordings"), quick_demo.copies["labels"]
    killed(demo, EVERY_POINT[9:14])
    assert demo.advance().waiting_for == "labels"
    assert timeless(demo.project.record()) == timeless(Project(undisturbed).record())
    assert published(demo.folder) == published(undisturbed)


@pytest.mark.crashes
def test_a_kill_at_every_point(quick_demo, tmp_path):
    setup = quick_demo.demo.setup
    demo = SharedDemo(tmp_path / "project", setup)
    twin = demo.project.record().but(id=quick_demo.demo.project.record().id)  # for the same codes
    (demo.folder / "record.json").write_text(twin.model_dump_json())
    survives(demo, EVERY_POINT, quick_demo.demo)
