"""MuJoCo puts a state that runs away back at the default pose. Here that pose is the goal."""

from functools import partial

import numpy as np
import pytest

from robot_flywheel.calibration.cell_replay import LoggedEpisode, Replays
from robot_flywheel.calibration.scene_reader import SceneReader
from robot_flywheel.cells.checks.behaviour import success_rule
from robot_flywheel.cells.checks.common import CheckFailed
from robot_flywheel.cells.templates.example import Carriage
from robot_flywheel.config.settings import Settings
from robot_flywheel.errors import InputError
from robot_flywheel.sim.demonstrate import Expert
from robot_flywheel.sim.rollout import Run
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.sim_site.annotators import annotate
from robot_flywheel.sim_site.description import site_for
from robot_flywheel.sim_site.line import Line
from robot_flywheel.sim_site.operators import Operators
from robot_flywheel.simulators.kinds.mujoco_cell import MujocoCell
from robot_flywheel.stage.task import stage_task
from robot_flywheel.state.transitions import Result
from robot_flywheel.training_set import sim_data
from tests.sim.test_rollout import Constant

pytestmark = pytest.mark.usefixtures("elsewhere")


@pytest.fixture
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo writes its log where it runs


class Homing(Carriage):
    """Starts away from home. A load over 1.1 kg is flung away in the third step."""

    def stage(self, world):
        super().stage(world)
        world.physics.qpos[:] = -world.memory["mark"]
        world.memory["mark"] = 0 * world.memory["mark"]

    def actuate(self, world, action):
        super().actuate(world, action)
        if world.step == 2:
            world.physics.qfrc_applied[world.scenes["mass_kg"] > 1.1, 0] = 1e13


def scenes_of(cell, count=20):
    return cell.draw(Scenes.numbered(count, "test"))


def settings_for(cell):
    return Settings.model_construct(
        pretrain=Settings.model_fields["pretrain"].default.but(episodes=30, wander=0)
    )


def test_a_scene_that_diverges_ends_there_and_fails_beside_others_that_succeed():
    scenes = scenes_of(cell := Homing())
    attempts, heavy = Run(cell, intervener=Expert())(scenes), (scenes["mass_kg"] > 1.1).tolist()
    assert 0 < sum(heavy) < len(heavy)
    assert [one.diverged for one in attempts] == heavy
    assert [not one.success for one in attempts] == heavy
    assert {len(one.episode) for one in attempts if one.diverged} == {3}


def test_running_away_through_the_goal_is_no_success():
    class Unstable(Carriage):
        def stage(self, world):
            super().stage(world)
            world.physics.joint("x").damping = -300  # each step multiplies the speed

        def judge(self, world):
            return (
                super()
                .judge(world)
                ._replace(
                    finished=abs(world.physics.qpos[:, 0]) > 1,
                    lost=np.zeros(len(world), bool),
                    collision=np.zeros(len(world), bool),
                )
            )

    cell = Unstable({"mass_kg": (1, 1)})
    (attempt,) = Run(cell, partial(Constant, 1, 0))(scenes_of(cell, 1))
    assert (attempt.success, attempt.diverged) == (False, True)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_an_action_that_is_no_number_diverges(bad):
    attempts = Run(Carriage(), partial(Constant, bad, 0))(scenes_of(Carriage(), 2))
    assert [(one.diverged, one.success) for one in attempts] == [(True, False)] * 2


def test_diverged_episodes_do_not_train_and_the_stage_counts_them(monkeypatch):
    cell, made = Homing(), []
    monkeypatch.setattr(sim_data, "OnnxPolicy", lambda *_, real: Constant(0, 0))
    settings = settings_for(cell)

    def stage(context):
        made.extend(sim_data.expert_episodes(MujocoCell(cell), settings, 0))
        made.extend(sim_data.expert_coaching(MujocoCell(cell), b"", settings, 0))
        return Result("done", "Simulated.")

    result = stage_task(stage).fn(None)
    drawn = (cell.draw(one) for one in (Scenes.numbered(30, 0), Scenes.numbered(11, 0, "coach")))
    heavy = sum((one["mass_kg"] > 1.1).sum() for one in drawn)
    assert len(made) == 41 - heavy and min(map(len, made)) > 3
    assert result.metrics == {"diverged_episodes": heavy}
    assert f"{heavy} of 41 simulated episodes diverged" in result.warnings["diverged"]


def test_a_cell_that_always_diverges_is_told_so():
    cell = Homing({"mass_kg": (1.2, 1.4)})
    with pytest.raises(InputError, match="30 of 30 simulated episodes diverged"):
        sim_data.expert_episodes(MujocoCell(cell), settings_for(cell), 0)


def test_check_fails_a_cell_that_diverges():
    with pytest.raises(CheckFailed, match="of 48 scenes diverge"):
        success_rule(Homing(), None)


def test_a_replay_that_diverges_explains_nothing():
    cell = Homing({"mass_kg": (0.8, 1.0)})
    (real,) = Run(cell, partial(Constant, -0.5, 0))(scenes_of(cell, 1))
    replays = Replays(reader := SceneReader(cell), [LoggedEpisode(real.episode, "missed")])
    hidden = {name: np.full(2, np.mean(cell.ranges[name])) for name in reader.hidden}
    sound, lost = replays([0, 0], hidden | {"mass_kg": np.array([0.9, 1.2])})
    assert (sound.diverged, lost.diverged) == (False, True)
    assert cell.failure_mode(lost) == "missed"
    assert (replays.contradicts(0, sound), replays.contradicts(0, lost)) == (False, True)
    assert replays.misfit(0, lost) > replays.misfit(0, sound)


def test_the_simulated_site_delivers_nothing_to_imitate_from_a_diverged_correction():
    def flung(world):
        world.physics.qvel[:] += 1e11 * (world.step == 20)

    site = site_for("pick-place")
    line = Line(site, 1, 0, None, None)
    run = Run(line.cell, partial(Constant, 0, 0, 0, 0, 0, 1), Operators(site.operators), flung)
    (attempt,) = run(scenes_of(line.cell, 1))
    assert attempt.diverged and attempt.episode.takeover.any()
    recorded = line._recorded(attempt, attempt.episode.origin)
    assert not (recorded.takeover.any() or recorded.reported_success)
    careless = site.annotators[0].but(error_rate=0.5)
    for seed in range(8):
        label = annotate(
            line._truth(attempt), careless, ["stalled"], 1, np.random.default_rng(seed)
        )
        assert (label["outcome"], label["exclude"]) == ("failure", "x")
