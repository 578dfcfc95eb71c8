import numpy as np
import pytest

from robot_flywheel.cells.pick_place.cell import PickPlace
from robot_flywheel.errors import InputError
from robot_flywheel.evaluation.offline_settings import StressSettings
from robot_flywheel.evaluation.stress import judge_suites
from robot_flywheel.simulators.kinds.mujoco_cell import MujocoCell
from robot_flywheel.simulators.stress import suites_of
from robot_flywheel.stats.drops import drop_between

CELL, SETTINGS = MujocoCell(PickPlace()), StressSettings(share=1)
SUITES = suites_of(CELL, SETTINGS, 100, seed=100)


def outcomes(**failures):
    return {name: np.arange(100) >= failures.get(name.replace(" ", "_"), 0) for name in SUITES}


def regressed(candidate, incumbent, expert):
    report = judge_suites(SUITES, candidate, incumbent, expert, SETTINGS)
    return [suite.name for suite in report.suites if suite.regressed]


@pytest.mark.parametrize(("scenes", "gain"), [(38, 0), (75, 0.02), (500, 0.1)])
def test_a_fall_of_just_the_margin_is_called_no_more_often_than_alpha(scenes, gain):
    def called(fall):
        draws = np.random.default_rng(100).random((1000, scenes))
        lost, gained = draws < gain + fall, draws > 1 - gain
        pairs = zip(~lost, ~gained, strict=True)
        return np.mean([drop_between(*pair, margin=0.05).p_value < 0.05 for pair in pairs])

    assert 0.01 < called(0.05) < 0.06
    assert called(0.3) > 0.95


def test_hard_scenes_are_fixed_and_lie_at_and_past_the_ends_of_the_ranges():
    assert set(SUITES["edges"].scenes["pad_friction"]) == {0.7, 1.1}
    assert np.unique(SUITES["beyond"].scenes["pad_friction"]) == pytest.approx([0.66, 1.14])
    assert SUITES["beyond"].scenes["latency_steps"].min() == 0
    again = suites_of(CELL, SETTINGS, 100, seed=100)["beyond"].scenes
    assert np.array_equal(again["mass_kg"], SUITES["beyond"].scenes["mass_kg"])


@pytest.mark.parametrize("name", ["time step", "solver"])
def test_changed_physics_moves_things_differently_and_the_expert_copes(name):
    scenes, run = SUITES[name].scenes.take(slice(8)), CELL.expert()
    usual, changed = run(scenes), CELL.physics_variants(SETTINGS)[name].expert()(scenes)
    assert all(attempt.success for attempt in changed)
    assert usual[0].episode.id != changed[0].episode.id
    assert run(scenes)[0].episode.id == usual[0].episode.id


def test_a_change_that_changes_nothing_makes_no_suite():
    same = SETTINGS.but(time_step_factor=1, solver="newton")
    assert list(suites_of(CELL, same, 5, 100)) == ["edges", "beyond", "heavy and slippery"]


def test_a_cells_suite_cannot_replace_a_built_in_one():
    class Clashing(PickPlace):
        def hard_scenes(self, scenes):
            return {"edges": self.draw(scenes)}

    with pytest.raises(InputError, match="hard_scenes"):
        suites_of(MujocoCell(Clashing()), SETTINGS, 5, 100)


def test_a_fall_in_one_suite_fails_whatever_is_gained_in_the_others():
    assert regressed(outcomes(solver=20), outcomes(edges=40, beyond=40), outcomes()) == ["solver"]


def test_a_fall_that_would_fail_alone_is_allowed_for_among_five():
    candidate = outcomes(beyond=14)
    assert drop_between(candidate["beyond"], outcomes()["beyond"], SETTINGS.margin).p_value < 0.05
    assert regressed(candidate, outcomes(), outcomes()) == []


def test_a_first_release_is_judged_against_itself_under_the_usual_physics():
    assert regressed(outcomes(beyond=60, time_step=30), {}, {}) == ["time step"]


def test_physics_that_defeats_the_expert_decides_nothing():
    assert regressed(outcomes(solver=50), outcomes(), outcomes(solver=30)) == []
