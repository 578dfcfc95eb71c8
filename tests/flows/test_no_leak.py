"""No holdout or trial episode may shape a policy, by any road."""

from dataclasses import replace
from datetime import UTC, datetime
from itertools import product

import numpy as np
import pytest

from robot_flywheel.catalogue.catalogue import Catalogue
from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.episodes.episode import Origin
from robot_flywheel.evaluation.regression_suite import suite_scenes
from robot_flywheel.evaluation.settings import RegressionSettings
from robot_flywheel.gate.regression import past_failures
from robot_flywheel.robot.client import Robot
from robot_flywheel.services.advancing import advance_project
from robot_flywheel.stage.context import Context
from tests.support import UNTRAINED, edit_settings, refreeze, rows_of

pytestmark = pytest.mark.usefixtures("without_mlflow")


def candidate_of(demo):
    """From the first recordings to a trained candidate, with supervised trials recorded too."""
    refreeze(demo.project, **UNTRAINED | {"finetune": {"steps": 30}})
    demo.site(1).produce()
    status = advance_project(demo.folder)
    data = ProjectData(demo.project, demo.project.record())
    trials = [
        replace(one, action=one.action + 1, takeover=~one.takeover, origin=Origin(purpose="trial"))
        for one in data.catalogue.view("training").episodes(data.catalogue.table.index[:5])
    ]
    Robot(demo.project.store, "bench").deliver(trials, data.release("v1").manifest)
    while not status.candidate:
        demo.answer(status)
        status = advance_project(demo.folder)
    record = demo.project.record()
    return record.release("v2").digest, record.cycles[0].stages["finetune"].metrics


def test_garbling_every_held_out_episode_changes_nothing_that_is_learned(
    quick_demo, tmp_path, monkeypatch
):
    clean = candidate_of(quick_demo.resumed("recordings", tmp_path / "clean/project"))
    load, garbled = Catalogue.episodes, set()

    def loading(catalogue, ids):
        episodes = load(catalogue, ids := list(ids))
        for place, (name, episode) in enumerate(zip(ids, episodes, strict=True)):
            if catalogue.table["split"][name] == "holdout":
                garbled.add(name)
                noise = {key: np.flip(values) * 9 for key, values in episode.observations.items()}
                episodes[place] = replace(episode, action=-episode.action, observations=noise)
                episodes[place].__dict__["id"] = name
        return episodes

    monkeypatch.setattr(Catalogue, "episodes", loading)
    assert candidate_of(quick_demo.resumed("recordings", tmp_path / "garbled/project")) == clean
    assert garbled


def test_no_road_leads_from_a_plans_scenes_to_training_or_to_a_batch(demo_at):
    """The site records its trials and its regression suite, and calls them something else."""
    demo = demo_at("nothing")
    edit_settings(demo.folder, triage={"label_budget": 250, "correction_budget": 100})
    project, now = demo.project, datetime.now(UTC)
    advance_project(demo.folder, open_next=True)
    context = Context(project, project.record(), "regression", now)
    failures, data = past_failures(context), context.data
    assert failures
    assert set(data.catalogue.table["split"][[one.episode for one in failures]]) == {"holdout"}

    scenes = [one.name for one in suite_scenes(failures, RegressionSettings(protected=["dented"]))]
    scenes = [scenes[0], scenes[-1], data.plans[0].scenes[0].name, failures[0].scene]
    sources = data.catalogue.view("training")
    sources = sources.episodes(sources.table.index[sources.table["purpose"].eq("correction")][:8])
    stated = product(scenes, ["correction", "production"])
    planted = [
        replace(
            one, action=one.action + 1, origin=Origin(purpose=purpose, scene=scene, release="v2")
        )
        for one, (scene, purpose) in zip(sources, stated, strict=True)
    ]
    Robot(project.store, "bench").deliver(planted, data.release("v2").manifest)
    demo.site(2).produce()
    status = advance_project(demo.folder)

    catalogue, ids = ProjectData(project, project.record()).catalogue, {one.id for one in planted}
    assert ids <= set(catalogue.table.index)
    assert ids.isdisjoint(catalogue.view("training", "validation").table.index)
    asked = {row["episode"] for row in rows_of(f"{status.request}/labels.csv")}
    picked = {pick.episode for pick in ProjectData(project, project.record()).picks()}
    assert len(asked := asked | picked) > 100
    assert asked.isdisjoint(one.id for one in planted[:6])
    corrected = {row["scene"] for row in rows_of(f"{status.request}/corrections.csv")}
    held_out = catalogue.view("holdout").table["scene"]
    assert corrected
    assert corrected.isdisjoint(held_out)
