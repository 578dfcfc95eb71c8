"""The simulated sites explore as a robot does, and a study can compare that with not exploring."""

import numpy as np
import pytest

from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.demo.demo import Setup
from robot_flywheel.demo.scripted_site import ScriptedSite
from robot_flywheel.operations.create import create_project
from robot_flywheel.sim_site.description import site_around
from robot_flywheel.state.project import Project
from robot_flywheel.study.strategy import Method, Strategy
from robot_flywheel.study.strategy_run import Job, play
from tests.envs.support import named
from tests.exploration.test_exploring_robot import allow
from tests.robot.bench import CHANNELS, STATE, delivered, deploy, release


def test_a_scripted_site_keeps_to_its_allowance_and_never_perturbs_a_correction(tmp_path):
    project = create_project(tmp_path / "project", job="Add.", channels=CHANNELS)
    deploy(project.store, release(1))
    allow(project.store, limit=6, robot="robot-1", share=0.5)
    site = ScriptedSite(project.folder, lambda policy, seed, _: policy({STATE: [seed % 997]}) > 0)
    site.correct(["a", "b", "c"])
    for _ in range(3):
        site.produce(10)
    episodes = delivered(project.store)
    assert sum(one.origin.purpose == "exploration" for one in episodes) == 6
    assert sum(one.origin.purpose == "correction" for one in episodes) == 3
    for one in episodes:
        added = (one.action - one.observations[STATE] - 1).item()
        assert added == pytest.approx(sum(one.origin.perturbation), abs=1e-3)


@pytest.mark.slow
def test_methods_share_a_first_policy_and_one_that_explores_has_its_own_first_quarter(tmp_path):
    faults = {"observation_bias": {2: 0.06}}
    site = site_around(named()).but(episodes_per_quarter=120, faults=faults)
    method = Method(
        first={"pretrain": {"episodes": 60, "steps": 300}, "evaluation": {"sim_episodes": 24}},
        then={"finetune": {"steps": 20}, "triage": {"label_budget": 0, "correction_budget": 0}},
    )
    setup, runs, data = Setup(seed=100, quick=True, site=site), [], []
    for one in (method, method.but(outcomes_only=True)):
        runs.append(play(job := Job(tmp_path, setup, Strategy(name="a", method=one, cycles=1))))
        project = Project(tmp_path / job.key)
        data.append(ProjectData(project, project.record()))
    assert runs[0].steps[0] == runs[1].steps[0]
    assert runs[1].steps[1].human_minutes == 0

    plain, mixed = (one.catalogue.table for one in data)
    assert sorted(plain["scene"]) == sorted(mixed["scene"])
    explored = mixed["purpose"].eq("exploration")
    assert plain["purpose"].eq("production").all() and not explored[:24].any()
    assert explored.sum() > 20 and set(mixed.index[explored]) <= data[1].measured.keys()
    # In the same scene, the policy's first action is the same, and the offset is on top of it.
    twins = plain.reset_index().set_index("scene")["id"][mixed["scene"][explored]]
    pairs = data[0].catalogue.episodes(twins), data[1].catalogue.episodes(mixed.index[explored])
    free = 0
    for before, after in zip(*pairs, strict=True):
        inside = abs(before.action[0]) < 1
        expected = np.clip(before.action[0] + after.origin.perturbation, -1, 1)
        assert after.action[0][inside] == pytest.approx(expected[inside], abs=1e-4)
        free += inside.sum()
    assert free > 10
