"""No holdout or trial episode may shape a policy, by any road."""

from dataclasses import replace

import numpy as np
import pytest

from robot_flywheel.episodes.episode import Origin
from robot_flywheel.project.catalogue import Catalogue
from robot_flywheel.project.holdings import Holdings
from robot_flywheel.robot.client import Robot
from robot_flywheel.services.advancing import advance_project
from tests.support import UNTRAINED, refreeze

pytestmark = pytest.mark.usefixtures("without_mlflow")


def candidate_of(demo):
    """From the first recordings to a trained candidate, with supervised trials recorded too."""
    refreeze(demo.project, **UNTRAINED | {"finetune": {"steps": 30}})
    demo.site(1).produce()
    standing = advance_project(demo.folder)
    held = Holdings(demo.project, demo.project.record())
    trials = [
        replace(one, action=one.action + 1, takeover=~one.takeover, origin=Origin(purpose="trial"))
        for one in held.catalogue.view("training").episodes(held.catalogue.table.index[:5])
    ]
    Robot(demo.project.store, "bench").deliver(trials, held.release("v1").manifest)
    while not standing.candidate:
        demo.answer(standing)
        standing = advance_project(demo.folder)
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
