from pathlib import Path

import pytest
from mlflow import MlflowClient

from robot_flywheel.state.record import STAGES
from robot_flywheel.tracking.mirror import mirror
from robot_flywheel.tracking.sync import catch_up, is_behind, warm_up


def seen(uri, name="project"):
    client = MlflowClient(uri, uri)
    runs = client.search_runs([client.get_experiment_by_name(name).experiment_id])
    assert len({run.info.run_name for run in runs}) == len(runs)
    return client, {run.info.run_name: run for run in runs}


def test_a_cycle_is_a_run_with_a_child_for_each_stage(quick_demo):
    client, runs = seen(quick_demo.result.tracking_uri)
    cycle = runs["cycle 1"]
    parents = {runs[f"{stage} (cycle 1)"].data.tags["mlflow.parentRunId"] for stage in STAGES}
    assert parents == {cycle.info.run_id}
    assert {run.info.status for run in runs.values()} == {"FINISHED"}
    metrics = cycle.data.metrics
    assert metrics == quick_demo.result.releases[0].figures
    rate = metrics["production_success_rate"]
    assert metrics["production_success_low"] < rate < metrics["production_success_high"]
    assert metrics["sim_to_real_gap"] == pytest.approx(metrics["sim_success_rate"] - rate)
    assert cycle.data.params["finetune.real_fraction"] == "0.4"
    assert cycle.data.tags["catalogue_digest"] == quick_demo.demo.project.record().data.catalogue
    assert runs["finetune (cycle 1)"].data.metrics["realised_real_fraction"] == 51 / 128
    assert 0 <= runs["pretrain (cycle 1)"].data.metrics["confidence_auroc"] <= 1
    attached = [one.path for one in client.list_artifacts(cycle.info.run_id)]
    assert attached == ["report.html", "summary.txt", "trend.png"]
    assert "test.png" in [
        one.path for one in client.list_artifacts(runs["trials (cycle 1)"].info.run_id)
    ]


def test_the_cycles_run_holds_its_closing_report(quick_demo, tmp_path):
    client, runs = seen(quick_demo.result.tracking_uri)
    logged = client.download_artifacts(runs["cycle 1"].info.run_id, "report.html", tmp_path)
    page = Path(logged).read_text()
    assert page == (quick_demo.demo.folder / "reports/cycle-1.html").read_text()
    assert "v2 replaced v1" in page


def test_the_aliases_lead_to_the_release_that_robots_load(quick_demo, tmp_path):
    client, _ = seen(quick_demo.result.tracking_uri)
    for alias in ("production", "candidate"):
        version = client.get_model_version_by_alias("project", alias)
        folder = client.download_artifacts(version.run_id, "release", tmp_path)
        on_robots = quick_demo.demo.folder / "releases/v2/policy.onnx"
        assert Path(folder, "policy.onnx").read_bytes() == on_robots.read_bytes()


def test_mlflow_can_be_rebuilt_and_only_what_changed_is_written_again(
    demo_at, quick_demo, tmp_path, monkeypatch
):
    project, uri = demo_at("nothing").project, f"sqlite:///{tmp_path}/new.db"
    page = project.folder / "reports/cycle-1.html"
    late = page.rename(tmp_path / "late.html")
    written, log = [], MlflowClient.log_artifacts

    def noted(client, run_id, folder):
        written.append((run_id, sorted(one.name for one in Path(folder).iterdir())))
        log(client, run_id, folder)

    monkeypatch.setattr(MlflowClient, "log_artifacts", noted)
    mirror(project, project.record(), uri)
    assert len(written) == len(dict(written)) > 10
    written.clear()
    late.rename(page)
    for _ in range(2):
        mirror(project, project.record(), uri)
    assert [files for _, files in written] == [["report.html"]]
    (client, rebuilt), (_, original) = seen(uri), seen(quick_demo.result.tracking_uri)
    assert {name: run.data.metrics for name, run in rebuilt.items()} == {
        name: run.data.metrics for name, run in original.items()
    }
    assert len(client.search_model_versions()) == 2


def test_a_lost_database_is_still_rebuilt_after_warming_up(demo_at, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    project = demo_at("nothing").project
    database = project.scratch / "mlflow.db"
    monkeypatch.setattr("robot_flywheel.tracking.mirror.mirror", lambda *_: database.touch() or {})
    catch_up(project, project.record())
    assert not is_behind(project, project.record())
    database.unlink()
    warm_up(project)
    assert database.exists() and is_behind(project, project.record())
