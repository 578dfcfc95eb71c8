import os

from mlflow import MlflowClient
from prefect.client.orchestration import get_client

from robot_flywheel.redact import redacted
from robot_flywheel.tracking.sync import local_uri
from tests.support import flywheel, free_port

PASSWORD, KEY = "pa55-w0rd", "made-up-secret-key"


def test_with_mlflow_down_nothing_is_lost_or_leaked_and_it_catches_up(demo_at):
    demo = demo_at("recordings")
    demo.site(1).produce()
    down = {
        "MLFLOW_TRACKING_URI": f"http://team:{PASSWORD}@127.0.0.1:{free_port()}",
        "AWS_SECRET_ACCESS_KEY": KEY,
    }
    ran = flywheel("advance", "--json", cwd=demo.folder, env=os.environ | down)
    assert ran.json["waiting_for"] == "labels"
    assert "MLflow is behind" in ran.stderr

    flywheel("advance", cwd=demo.folder, env=os.environ | {"AWS_SECRET_ACCESS_KEY": KEY})
    client = MlflowClient(local_uri(demo.project))
    runs = client.search_runs([client.get_experiment_by_name("project").experiment_id])
    assert "triage (cycle 1)" in {run.info.run_name for run in runs}

    with get_client(sync_client=True) as prefect:
        in_prefect = repr([prefect.read_artifacts(), prefect.read_logs()])
    stored = b"".join(path.read_bytes() for path in demo.folder.rglob("*") if path.is_file())
    for secret in ("w0rd", KEY):
        assert secret not in ran.stdout + ran.stderr + in_prefect
        assert secret.encode() not in stored


def test_what_is_redacted(monkeypatch):
    monkeypatch.setenv("LABEL_STUDIO_TOKEN", KEY)
    text = f"{KEY} at postgresql://me:{PASSWORD}@db:5432/x, http://db:1/a and http://tok@db"
    assert redacted(text) == "*** at postgresql://db:5432/x, http://db:1/a and http://db"
    assert redacted(f"postgresql://db/x?user=u&password={PASSWORD}&a=1").endswith("=***&a=1")
