"""A rollback between cycles, and its undoing, as every screen tells it."""

from html import unescape
from pathlib import Path

from mlflow import MlflowClient
from prefect.client.orchestration import get_client
from prefect.settings import PREFECT_API_URL, temporary_settings

from robot_flywheel.orchestration import events
from robot_flywheel.state.present import present_of
from robot_flywheel.tracking.sync import local_uri
from tests.support import free_port, in_process

WHY = "It *dents* <cans>"


def screens(project, folder):
    """Those that need no Prefect, and that open with the account."""
    client = MlflowClient(*[local_uri(project)] * 2)
    experiment, model = (
        client.get_experiment_by_name("project"),
        client.get_registered_model("project"),
    )
    (run,) = client.search_runs([experiment.experiment_id], "tags.level = 'cycle'")
    report = (project.folder / "reports/cycle-1.html").read_text()
    assert (
        Path(client.download_artifacts(run.info.run_id, "report.html", folder)).read_text()
        == report
    )
    shown = [
        *(in_process(command, cwd=project.folder).stdout for command in ("status", "releases")),
        *map(unescape, (report, experiment.tags["mlflow.note.content"], model.description)),
    ]
    assert all(line in screen for line in present_of(project.record()).lines for screen in shown)
    versions = {one.tags["release"]: one for one in client.search_model_versions()}
    return run.data.tags, versions, {k: int(v) for k, v in model.aliases.items()}, report


def test_every_screen_follows_a_rollback_and_a_restore(
    demo_at, prefect_server, tmp_path, monkeypatch
):
    project, sent = demo_at("nothing").project, []
    monkeypatch.setattr(events, "emit_event", lambda name, _, payload: sent.append((name, payload)))

    def run(*arguments):
        return in_process(*arguments, "--json", cwd=project.folder)

    monkeypatch.setenv("PREFECT_API_URL", down := f"http://127.0.0.1:{free_port()}/api")
    with temporary_settings({PREFECT_API_URL: down}):
        done = run("rollback", "--who", "Ana", "--reason", WHY)
    assert "Prefect was not told" in done.stderr and not sent
    assert "promoted, then rolled back by Ana. v1 is in production." in done.json["message"]
    assert done.json["now"]["undone"][0]["by"]["reason"] == WHY
    tags, versions, aliases, report = screens(project, tmp_path)
    assert aliases == {"production": 1}
    assert (tags["conclusion"], tags["decision"]) == ("promoted", "rolled back")
    assert "Rolled back" in report
    for note in (tags["mlflow.note.content"], versions["v2"].description):
        assert WHY not in note and WHY in unescape(note)

    cycle = project.record().cycles[0]
    produced, tried = cycle.metrics["production_success_rate"], cycle.stages["trials"].metrics
    assert tags["incumbent_in_production"].startswith(f"v1: {produced:.1%}")
    old, new = (versions[one].description for one in ("v1", "v2"))
    assert f"- trials: not measured\n- production: {produced:.1%}" in old
    assert f"- trials: {tried['candidate_success_rate']:.1%}" in new
    assert "- production: not measured" in new
    assert f"{cycle.stages['finetune'].metrics['real_frames']:,.0f} real frames" in new

    monkeypatch.setenv("PREFECT_API_URL", prefect_server)
    for _ in range(2):
        run("advance")
    ((name, payload),) = sent
    assert name == "robot-flywheel.cycle.rollback"
    assert [payload[key] for key in ("release", "production", "who")] == ["v2", "v1", "Ana"]
    with get_client(sync_client=True) as prefect:
        ours = [one for one in prefect.read_artifacts() if one.key == "flywheel-project"]
    assert max(ours, key=lambda one: one.created).data.startswith("**v1 has been in production")

    monkeypatch.setenv("PREFECT_API_URL", "")
    MlflowClient(*[local_uri(project)] * 2).update_model_version("project", "2", f"{new}\n\nMine.")
    run("restore", "v2", "--reason", "A worn pad did it.")
    tags, versions, aliases, report = screens(project, tmp_path)
    assert (tags["decision"], aliases) == ("promoted", {"production": 2, "candidate": 2})
    assert "Rolled back" not in report and "undone" not in tags["mlflow.note.content"]
    kept = versions["v2"].description
    assert (
        kept.startswith("In production.")
        and kept.endswith("\n\nMine.")
        and WHY not in unescape(kept)
    )
    assert not project.record().unannounced  # nobody listens, so none is kept for months
