"""A project's own MLflow through upgrades and moves."""

import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import mlflow.pyfunc
import pytest
from mlflow import MlflowClient

from robot_flywheel.operations.create import create_project
from robot_flywheel.services.advancing import advance_project
from robot_flywheel.state.lease import hold
from robot_flywheel.state.project import Project
from robot_flywheel.state.record import Decision, Deployment, ReleaseEntry
from robot_flywheel.state.transitions import opened
from robot_flywheel.tracking.database import revision_of
from robot_flywheel.tracking.sync import catch_up, is_behind, local_uri
from tests.robot.bench import CHANNELS, STATE, release
from tests.support import edit_settings


def add_release(project, number):
    made, now, put = release(number), datetime.now(UTC), project.objects.put
    entry = ReleaseEntry(
        version=f"v{number}",
        cycle=1,
        registered=True,
        digest=put(made.weights),
        manifest=put(made.manifest.model_dump_json().encode()),
        checkpoint=put(b""),
    )
    why = Decision(at=now, who="Ada", cycle=1, action="register", release=entry.version, reason="")
    with hold(project.folder) as lease:
        record = lease.record
        if not record.cycles:
            record = opened(record, put(project.settings.model_dump_json().encode()), now)
        more = {"releases": (*record.releases, entry), "decisions": (*record.decisions, why)}
        lease.commit(record.but(deployment=Deployment(production=entry.version), **more))


def synced(project):
    catch_up(project, project.record())
    assert not is_behind(project, project.record())
    return MlflowClient(local_uri(project), local_uri(project))


def acts_as(project, name):
    """The number of the release that `name` loads."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", local_uri(project))
        model = mlflow.pyfunc.load_model(f"models:/cell{name}")
    return model.predict({STATE: [0]})["action"].item()


def change(project, script):
    with closing(sqlite3.connect(project.scratch / "mlflow.db")) as database:
        database.executescript(script)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """With a run that the store does not hold, as an experiment's are."""
    folder = tmp_path_factory.mktemp("old place") / "cell"
    project = create_project(folder, job="Add.", channels=CHANNELS)
    add_release(project, 1)
    client = synced(project)
    run = client.create_run("1", run_name="by hand").info.run_id
    client.log_metric(run, "score", 0.75)
    client.log_text(run, "a note", "note.txt")
    return project


@pytest.fixture
def copy(original, tmp_path):
    return Project(shutil.copytree(original.folder, tmp_path / "new place"))


def assert_nothing_lost(project):
    client = synced(project)
    (run,) = client.search_runs(["1"], "run_name = 'by hand'")
    assert run.data.metrics == {"score": 0.75}
    note = Path(client.download_artifacts(run.info.run_id, "note.txt"))
    assert note.read_text() == "a note"
    assert run.info.artifact_uri.startswith(project.folder.as_uri())
    assert acts_as(project, "/1") == 1


def test_a_copy_leaves_the_original_alone_and_opens_without_it(original, copy):
    before = sorted(original.folder.rglob("*"))
    add_release(copy, 2)
    synced(copy)
    assert sorted(original.folder.rglob("*")) == before
    away = original.folder.rename(original.folder.with_name("away"))
    try:
        assert_nothing_lost(copy)
        assert acts_as(copy, "@production") == 2
        assert not original.folder.exists()
    finally:
        away.rename(original.folder)


def test_a_version_that_was_mirrored_as_plain_files_becomes_a_model(copy):
    synced(copy)
    for file in copy.scratch.rglob("MLmodel"):
        file.unlink()
    change(copy, "DELETE FROM model_version_tags WHERE key = 'flywheel.content'")
    (copy.scratch / "mirrored.json").write_text('{"format_version": 1, "state": "earlier"}')
    assert len(synced(copy).search_model_versions()) == 1
    assert acts_as(copy, "@production") == 1


def test_a_new_limit_reaches_a_version_at_the_next_idle_advance(copy, monkeypatch):
    monkeypatch.setattr("robot_flywheel.services.advancing.next_step", lambda *_: None)
    synced(copy)
    edit_settings(copy.folder, evaluation={"shadow": {"limits": {"dx": {"high": 0.25}}}})
    advance_project(copy.folder)
    assert acts_as(copy, "@production") == 0.25


@pytest.mark.parametrize("schema", ["older", "newer"])
def test_another_versions_database_keeps_its_runs(original, copy, schema):
    from alembic import command
    from mlflow.store.db.utils import _get_alembic_config

    database = copy.scratch / "mlflow.db"
    if schema == "older":
        command.downgrade(_get_alembic_config(local_uri(copy)), "-1")
    else:
        change(copy, "UPDATE alembic_version SET version_num = 'later'; ALTER TABLE runs ADD extra")
    before = revision_of(database)
    assert_nothing_lost(copy)
    (backup,) = copy.scratch.glob("*.bak")
    assert revision_of(backup) == before != revision_of(database)
    assert revision_of(database) == revision_of(original.scratch / "mlflow.db")


def test_a_damaged_database_is_set_aside_and_rebuilt(copy):
    (copy.scratch / "mlflow.db").write_bytes(b"not a database" * 100)
    synced(copy)
    assert acts_as(copy, "@production") == 1
    assert [one.stat().st_size for one in copy.scratch.glob("*.bak")] == [1400]
