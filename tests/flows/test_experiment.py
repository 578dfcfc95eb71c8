import pytest
from mlflow import MlflowClient
from prefect.client.orchestration import get_client
from prefect.client.schemas.sorting import ArtifactSort
from prefect.exceptions import ParameterTypeError

from robot_flywheel.catalogue.catalogue import Catalogue
from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.errors import FlywheelError, InputError
from robot_flywheel.flows.experiment import experiment
from robot_flywheel.state.project import Project
from robot_flywheel.tracking.sync import tracking_uri
from tests.support import contents, edit_settings, free_port


def latest_artifact():
    with get_client(sync_client=True) as client:
        artifacts = client.read_artifacts(sort=ArtifactSort.CREATED_DESC)
    return next(one.data for one in artifacts if one.type == "markdown")


@pytest.fixture
def small(demo_at):
    """Between cycles, with little to simulate."""
    folder = demo_at("nothing").folder
    edit_settings(folder, pretrain={"episodes": 9}, evaluation={"sim_episodes": 10})
    return folder


@pytest.fixture
def unlogged(monkeypatch):
    monkeypatch.setattr("robot_flywheel.flows.experiment.log_experiment", lambda *_: "#/page")


def test_an_arm_is_the_candidate_that_the_stage_trains(demo_at, unlogged):
    demo = demo_at("trials")
    edit_settings(demo.folder, finetune={"steps": 1})  # the open cycle keeps its own settings
    incumbent, arm = experiment(str(demo.folder), [0.4]).arms
    assert [incumbent.digest, arm.digest] == [one.digest for one in demo.project.record().releases]
    assert arm.figures["incumbent_validation_error"] == incumbent.figures["validation_error"]
    assert arm.figures["validation_error"] < incumbent.figures["validation_error"]


def test_it_logs_comparable_runs_and_touches_nothing(small, monkeypatch):
    loaded, load = set(), Catalogue.episodes

    def watched(catalogue, ids):
        loaded.update(ids := list(ids))
        return load(catalogue, ids)

    monkeypatch.setattr(Catalogue, "episodes", watched)
    monkeypatch.setenv("FLYWHEEL_MLFLOW_URL", "http://127.0.0.1:5000")
    before = contents(small)
    comparison = experiment(str(small), [0.75, 0.25, 0.75], steps=20)
    assert contents(small) == before

    project = Project(small)
    table = ProjectData(project, project.record()).catalogue.table
    assert set(table["split"]) - set(table["split"][list(loaded)]) == {"holdout"}

    client = MlflowClient(tracking_uri(project), tracking_uri(project))
    assert not client.search_registered_models()
    found = client.get_experiment_by_name(project.settings.name).experiment_id
    (parent,) = client.search_runs([found], "tags.level = 'experiment'")
    children = client.search_runs([found], f"tags.mlflow.parentRunId = '{parent.info.run_id}'")
    runs = {run.info.run_name: run.data for run in children}
    assert set(runs) == {"incumbent v2", "real_fraction 0.25", "real_fraction 0.75"}
    # MLflow's comparison breaks on a run that has no artifact.
    assert all(client.list_artifacts(run.info.run_id) for run in children)
    text = latest_artifact()
    assert f"(http://127.0.0.1:5000/#/experiments/{found}/runs/{parent.info.run_id}?" in text
    for arm in comparison.arms[1:]:
        params, metrics = runs[arm.name].params, runs[arm.name].metrics
        assert params["finetune.steps"] == "20"
        assert float(params["finetune.real_fraction"]) == metrics["realised_real_fraction"]
        assert (metrics, metrics["sim_success_n"]) == (arm.figures, 10)
        assert f"{arm.real_fraction} | {metrics['validation_error']:.3f} |" in text


def test_it_needs_no_lease_and_scores_every_choice_of_data_alike(small, unlogged):
    holder = {"token": "t", "host": "elsewhere", "pid": 1, "expires_at": "2999-01-01T00:00:00Z"}
    (small / "record.json").write_text(Project(small).record().but(lease=holder).model_dump_json())
    every, some = (
        experiment(str(small), [0.4], steps=5, data=data).arms
        for data in (None, {"purposes": ["correction"]})
    )
    assert some[1].figures["real_frames"] < every[1].figures["real_frames"]
    assert some[0] == every[0]


def test_with_no_simulator_there_is_one_arm(small, unlogged):
    edit_settings(small, simulation=None)
    _, arm = experiment(str(small), steps=5).arms
    assert arm.figures["realised_real_fraction"] == 1
    assert "validation_error" in arm.figures
    assert "sim_success_rate" not in arm.figures


def test_an_arm_that_diverges_gets_no_score(small, unlogged):
    edit_settings(small, simulation=None, finetune={"learning_rate": 1e30})
    assert experiment(str(small), steps=20).arms[1].figures == {}
    assert "not numbers" in latest_artifact()


def test_with_mlflow_down_the_figures_are_in_the_artifact(small, monkeypatch):
    edit_settings(small, simulation=None)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{free_port()}")
    with pytest.raises(FlywheelError, match="MLflow could not be written"):
        experiment(str(small), steps=5)
    assert latest_artifact().startswith("**Failed.** MLflow")
    assert "| incumbent v2 | 0." in latest_artifact()


@pytest.mark.parametrize(
    ("parameters", "error", "message"),
    [
        ({"real_fractions": [40]}, ParameterTypeError, "less than or equal to 1"),
        ({"real_fractions": []}, ParameterTypeError, "at least 1"),
        ({"steps": 0}, ParameterTypeError, "greater than or equal to 1"),
        ({"data": {"robots": ["absent"]}}, InputError, "'absent'.*Choose from"),
        ({"data": {"since_cycle": 9}}, InputError, "widen the choice of data"),
    ],
)
def test_bad_parameters_are_refused(small, parameters, error, message):
    with pytest.raises(error, match=message):
        experiment(str(small), **parameters)
