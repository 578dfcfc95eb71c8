"""A project whose simulator is an environment."""

import json
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest

from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.demo.demo import Demo, Setup, demo_settings
from robot_flywheel.envs import description, pool
from robot_flywheel.episodes.episode import Origin
from robot_flywheel.episodes.lerobot.write import write_lerobot
from robot_flywheel.episodes.opening import open_recording
from robot_flywheel.episodes.video import read_frames
from robot_flywheel.inbox.intake import ingest_recordings
from robot_flywheel.models.trainer import open_trainer
from robot_flywheel.operations.consistency import check_settings
from robot_flywheel.operations.create import cell_settings, create_project
from robot_flywheel.operations.edits import edits_in
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.sim_site.description import site_around
from robot_flywheel.simulators.simulator import simulator_in
from robot_flywheel.stage.context import Context
from robot_flywheel.state.action_limits import limits_are_stale
from robot_flywheel.state.record import Cycle
from robot_flywheel.store.local import LocalStore
from robot_flywheel.store.project_file import PROJECT_FILE
from robot_flywheel.training_set.build import build_training_set
from robot_flywheel.training_set.data import TrainingData
from robot_flywheel.training_set.lerobot_export import mix_of
from tests.envs.support import edited, line_of, named, opened
from tests.external.made_up import TRAINER
from tests.support import in_process

TOP = "observation.images.top"


def test_a_cycle_promotes_and_a_broken_environment_does_not_stop_its_rollback(
    tmp_path, monkeypatch
):
    monkeypatch.setattr("robot_flywheel.tracking.mirror.mirror", lambda *_: {})
    monkeypatch.delenv("PREFECT_API_URL", raising=False)
    file = edited(tmp_path)
    site = site_around(named(file=file)).but(
        episodes_per_quarter=80, faults={"observation_bias": {2: 0.07}}
    )
    demo = Demo(
        tmp_path / "project",
        Setup(seed=100, quick=False, site=site),
        pretrain={"episodes": 60, "steps": 300},
        finetune={"steps": 300},
        triage={"label_budget": 10, "correction_budget": 20},
        evaluation={"sim_episodes": 24, "canary_share": 0.5, "ask_if_inconclusive": False},
    )
    demo.run_cycle()
    (cycle,) = demo.project.record().cycles
    assert cycle.conclusion == "promoted", cycle.reason
    assert {cycle.stages[name].status for name in ("pretrain", "simulation", "stress")} == {"done"}
    assert "collision_rate" not in cycle.stages["simulation"].metrics
    before, after = (demo.site(1).true_success(version, 40) for version in ("v1", "v2"))
    assert after > before + 0.2

    monkeypatch.setattr(description, "PATIENCE_S", 0.2)
    file.write_text("import time; time.sleep(600)")
    done = in_process("rollback", "--reason", "A test", "--json", cwd=demo.folder)
    assert done.json["production"] == "v1"
    assert "gave no answer" in " ".join(done.stderr.split())
    assert "could not carry on" not in done.stderr


def test_it_is_started_again_only_when_edited_and_may_then_be_broken(tmp_path, monkeypatch):
    file = edited(tmp_path)
    project = create_project(tmp_path / "project", **cell_settings(**named(file=file)))
    with monkeypatch.context() as patch:
        patch.setattr(description, "_known", {})
        patch.setattr(description, "leased", None)
        check_settings(project, project.record())

    edited(tmp_path, "Box(-1, 1,", "Box(-0.5, np.inf,")
    assert limits_are_stale(project, project.record())
    monkeypatch.setattr("robot_flywheel.services.advancing.next_step", lambda *_: None)
    monkeypatch.setattr("robot_flywheel.services.advancing.catch_up", lambda *_: None)
    in_process("advance", cwd=project.folder)
    limits = json.loads(project.store.get(PROJECT_FILE))["action_limits"]["action_0"]
    assert (limits["low"], limits["high"]) == (-0.5, None)

    edited(tmp_path, "class Bare(Reach):", "class Bare(Reach)")
    check_settings(project, project.record())
    simulator = simulator_in(project.settings, project.folder)
    with pytest.raises(pool.EnvError, match=f"{line_of(file, 'class Bare')}: SyntaxError"):
        simulator.expert()(Scenes.numbered(1))


def test_a_module_of_a_package_in_this_folder_is_found_from_the_project(tmp_path):
    (package := tmp_path / "plant").mkdir()
    edited(package)
    (package / "__init__.py").touch()
    (package / "envs.py").write_text("from .point import reach")
    in_process("init", "project", "--env", "plant.envs:reach", cwd=tmp_path)
    assert "gymnasium:../plant/envs.py:reach" in (tmp_path / "project/flywheel.yaml").read_text()


@pytest.mark.parametrize("side", [32, 16])
def test_an_external_trainer_gets_simulated_video_of_the_real_size(tmp_path, side):
    simulator = opened("filmed")
    given = cell_settings(**named("filmed")) | {"pretrain": {"episodes": 4}}
    project = create_project(tmp_path / "project", **given, outside={"trainer": TRAINER})
    shown = [
        replace(
            one.episode,
            origin=Origin(purpose="demonstration"),
            pictures={TOP: np.full((len(one.episode), side, side, 3), 90, np.uint8)},
        )
        for one in simulator.expert()(simulator.draw(Scenes.numbered(4, "site")))
    ]
    write_lerobot(project.store, "inbox/recordings/shown", simulator.channels, shown, "Job")
    record, settings = ingest_recordings(project, project.record()).record, project.settings
    data = TrainingData.of(ProjectData(project, record), simulator)
    built = build_training_set(settings, 1, data, simulator, None)
    chosen = open_trainer(project, record, settings, 1).select(built, None)
    if side == 16:
        assert not chosen.simulated
        assert "of the size (32, 32), not (16, 16)" in chosen.notes[0]
        return
    mix = mix_of(chosen, settings, settings.outside, 0)
    mix.write(dataset := tmp_path / "dataset", project.store, settings)
    worlds = [part.world for part in mix.contents.parts for _ in range(part.copies)]
    assert {*worlds} == {"real", "simulated"}
    for world, one in zip(worlds, open_recording(dataset, None).episodes(), strict=True):
        *_, last = read_frames(LocalStore(dataset), one.videos[TOP], len(one))
        column, row = ((one.observations["observation.state"][-1] + 1) * 16).astype(int)
        assert (last[row, column, 0] > 150) == (world == "simulated")


def test_an_open_cycle_runs_the_programs_that_the_file_names_now(tmp_path):
    project = create_project(tmp_path / "project", **cell_settings(**named()))
    old = named(file=tmp_path / "gone.py", python="gone", max_steps=3)
    stored = project.settings.but(simulation=old).model_dump_json().encode()
    now = datetime.now(UTC)
    record, facts = project.record(), {"opened_at": now, "incumbent": None, "rows": (0, 0)}
    cycle = Cycle(number=1, settings=project.objects.put(stored), before=record.data, **facts)
    record = record.but(cycles=[cycle])
    (attempt,) = Context(project, record, "pretrain", now).simulator.expert()(Scenes.numbered(1))
    assert len(attempt.episode) == 3
    assert edits_in(project, record).deferred == ["simulation.max_steps"]


def test_a_quick_demo_is_no_larger_than_a_full_one():
    site = site_around(named())
    quick, full = (demo_settings(Setup(seed=0, quick=one, site=site)) for one in (True, False))
    assert quick["pretrain"]["episodes"] <= full["pretrain"]["episodes"]
