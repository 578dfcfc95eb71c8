"""A first release failed its trials, and nothing has run since. The outcomes are made up."""

from datetime import UTC, datetime

import numpy as np
import pytest

from robot_flywheel.catalogue.failed_trials import failed_trials
from robot_flywheel.catalogue.project_data import ProjectData, TrialOutcomes
from robot_flywheel.episodes.episode import Origin
from robot_flywheel.episodes.lerobot.write import write_lerobot
from robot_flywheel.evaluation.plans import plan_trials
from robot_flywheel.evaluation.trials import TrialRow
from robot_flywheel.inbox.intake import ingest_recordings
from robot_flywheel.operations.create import create_project
from robot_flywheel.state.lease import hold
from robot_flywheel.state.project import Project
from robot_flywheel.state.record import PLAN
from robot_flywheel.state.transitions import Result, after_stage, opened
from robot_flywheel.store import folders
from robot_flywheel.tasks.labels import await_batch
from robot_flywheel.tasks.triage import pick_batch
from tests.episodes.made_up import CHANNELS, episode
from tests.external.made_up import run
from tests.support import rows_of


@pytest.fixture
def folder(tmp_path):
    project, now = create_project(tmp_path / "line", job="a", channels=CHANNELS), datetime.now(UTC)
    put, plan = project.objects.put, plan_trials("cycle-1", "v1", None, 100, 0, (), ["jar", "can"])
    rows = [TrialRow(scene.name, "v1", at >= 57) for at, scene in enumerate(plan.scenes)]
    stored = put(TrialOutcomes(rows=rows).model_dump_json().encode())
    tried = Result("failed", "", outputs={f"cycle-1{PLAN}": plan.model_dump_json().encode()})
    with hold(project.folder) as lease:
        settings = put(project.settings.model_dump_json().encode())
        record = after_stage(
            opened(lease.record, settings, now), "trials", tried, project.objects, (now, now)
        )
        record = record.with_cycle(
            record.cycles[0].but(candidate="v1", conclusion="rejected", closed_at=now)
        )
        record = opened(record.but(data=record.data.but(trials={"cycle-1": stored})), settings, now)
        lease.commit(record.with_cycle(record.cycles[1].but(incumbent="v1")))
    return project.folder


def deliver(folder, name, scenes, start, **fields):
    episodes = [
        episode(
            number,
            takeover=np.arange(6) > 2,
            origin=Origin(purpose="correction", scene=scene),
            **fields,
        )
        for number, scene in enumerate(scenes, start)
    ]
    with hold(folder) as lease:
        write_lerobot(lease.project.store, f"{folders.RECORDINGS}/{name}", CHANNELS, episodes, "a")
        lease.commit(ingest_recordings(lease.project, lease.record).record)
    return run(folder, "labels", await_batch)


def test_only_a_first_releases_trials_are_learnt_from(folder):
    project = Project(folder)
    record = project.record()
    data, (first, second) = ProjectData(project, record), record.cycles
    assert [one.number for one in failed_trials(data, record, second)] == list(range(1, 58))
    assert not failed_trials(data, record, second.but(incumbent="v2"))
    assert not failed_trials(data, record.but(cycles=[first.but(incumbent="v0"), second]), second)


def test_they_are_corrected_and_the_corrections_train(folder):
    picked = run(folder, "triage", pick_batch).metrics
    assert (picked["known_failures"], picked["to_correct"]) == (57, 40)
    batch = folder / folders.BATCHES / "cycle-2"
    assert {one.name for one in batch.iterdir()} == {"README.md", "corrections.csv"}
    asked = rows_of(batch / "corrections.csv")
    assert sum("Its set-up: jar." in row["reason"] for row in asked) == 20
    scenes = [row["scene"] for row in asked]

    failed = deliver(folder, "failed", scenes[:2], 0, reported_success=False)
    assert (failed.wait.awaited, failed.metrics["corrected"]) == ("recordings", 0)
    most = deliver(folder, "most", [*scenes[1:], "another", "scene-cycle-1-001"], 10)
    assert (most.status, most.metrics["corrected"]) == ("waiting", 39)
    assert (most.code, most.missing) == ("needs corrections", 1)
    assert scenes[0] in most.action and list(most.warnings) == ["taken_for_trials"]
    done = deliver(folder, "last", scenes[:1], 100)
    assert (done.status, done.metrics["corrected"]) == ("done", 40)

    project = Project(folder)
    training = ProjectData(project, project.record()).catalogue.view("training").table
    assert training["scene"].isin(scenes).sum() >= 30
    assert "scene-cycle-1-001" not in set(training["scene"])
