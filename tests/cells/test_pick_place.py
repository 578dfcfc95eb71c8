import numpy as np
import pytest

from robot_flywheel.cells.pick_place import expert
from robot_flywheel.cells.registry import load_cell
from robot_flywheel.errors import InputError
from robot_flywheel.sim.demonstrate import Expert
from robot_flywheel.sim.rollout import Intervention, Run
from robot_flywheel.sim.scenes import Scenes

CELL = load_cell("pick-place")
SCENES = CELL.draw(Scenes.numbered(40, "test"))
SLIP_N = expert.slip_force_n(SCENES["mass_kg"], SCENES["pad_friction"])


def gripping_at(force_n):
    def intervener(cell, world, proposed):
        action = expert.steer(world, expert.Handling(force_n))
        return Intervention(action, action, np.ones(len(world), bool))

    return Run(CELL, intervener=intervener)(SCENES)


def test_the_expert_moves_cans_and_boxes_cleanly():
    attempts = Run(CELL, intervener=Expert())(SCENES)
    assert set(SCENES["is_box"]) == {0, 1}
    assert all(one.success and not one.near_miss for one in attempts)


def test_observations_have_the_declared_shapes():
    episode = Run(CELL, intervener=Expert())(SCENES.take(slice(1)))[0].episode
    widths = {key: values.shape[1] for key, values in episode.observations.items()}
    assert widths == {key: len(one.names) for key, one in CELL.channels.observations.items()}


def test_a_grip_under_coulombs_limit_does_not_carry_the_object():
    assert not any(one.finished or one.damage for one in gripping_at(0.75 * SLIP_N))


def test_too_much_grip_crushes():
    attempts = gripping_at(1.3 * CELL.crush_force_n(SCENES))
    assert all(one.finished and one.damage and not one.success for one in attempts)


@pytest.mark.parametrize(("height_m", "event"), [(0.025, "collision"), (0.047, "near_miss")])
def test_carrying_low_meets_the_rail(monkeypatch, height_m, event):
    monkeypatch.setattr(expert, "CARRY_HEIGHT_M", height_m)
    attempts = Run(CELL, intervener=Expert())(SCENES)
    assert np.mean([getattr(one, event) for one in attempts]) > 0.8
    assert not any(one.success and one.collision for one in attempts)


def test_ranges_come_from_the_settings():
    cell = load_cell("pick-place", {"mass_kg": (0.7, 0.8)})
    masses = cell.draw(Scenes.numbered(40, "test"))["mass_kg"]
    assert 0.7 <= masses.min() < masses.max() <= 0.8


def test_an_unknown_range_lists_the_known_ones():
    with pytest.raises(InputError, match="Did you mean 'mass_kg'"):
        load_cell("pick-place", {"mass": (0, 1)})
