"""A real robot's dataset through a whole cycle. The labels and trial outcomes are made up."""

import shutil
from pathlib import Path

import pytest
from mlflow import MlflowClient

from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.services.advancing import advance_project
from robot_flywheel.state.project import Project
from tests.support import edit_settings, fill_in, flywheel, rows_of


@pytest.mark.slow
def test_the_dobot_set_goes_from_init_to_a_verdict(data, tmp_path, prefect_server):
    folder, dataset = tmp_path / "dobot", data / "lerobot/dobot-cr5-v2.1"
    flywheel("init", folder, "--from", dataset)
    edit_settings(folder, finetune={"steps": 400})
    asked = flywheel("advance", "--project", folder, "--json").json
    assert (asked["episodes"], asked["frames"], asked["waiting_for"]) == (81, 18_039, "labels")
    assert "production_success_rate" not in asked["metrics"]

    assert "nothing was added" in flywheel("ingest", dataset, cwd=folder).stdout
    shutil.copytree(dataset, folder / "inbox/recordings/again")
    table = ProjectData(project := Project(folder), project.record()).catalogue.table
    failed = table.index[table["episode_index"].isin([3, 75])]
    audited = [row["episode"] for row in rows_of(Path(asked["request"], "labels.csv"))]
    assert len(audited) == 5
    said = dict.fromkeys(audited, "ok") | dict.fromkeys(failed, "failure")
    labels = tmp_path / "made-up-labels.csv"
    labels.write_text("\n".join(["episode,outcome", *map(",".join, said.items())]))
    flywheel("ingest", labels, "--as", "labels", cwd=folder)
    trained = advance_project(folder)
    assert (trained.episodes, trained.waiting_for, trained.production) == (81, "trials", None)
    holdout = next(line.metrics for line in trained.stages if line.stage == "holdout")
    assert holdout["episodes"] == 7  # the last eight, less the one labelled a failure
    assert holdout["candidate_error"] < holdout["mean_action_error"]
    assert holdout["candidate_chunk_error"] < holdout["repeat_last_action_chunk_error"]
    uri = f"sqlite:///{folder}/.flywheel/mlflow.db"
    assert set(MlflowClient(uri, uri).get_registered_model("dobot").aliases) == {"candidate"}

    fill_in(
        Path(trained.request, "trials.csv"),
        folder / "inbox/outcomes/made-up-trials.csv",
        lambda number, _: {"outcome": "" if number >= 50 else "yes" if number % 12 else "no"},
    )
    advance_project(folder)
    judged = flywheel("status", "--json", cwd=folder).json
    assert (judged["conclusion"], judged["production"]) == ("promoted", "v1")
    assert {one["stage"]: one["code"] for one in judged["stages"]}["trials"] == "better"
