"""A drawing is made from the log alone, and is checked against the simulator's true scene."""

import numpy as np
import pytest

from robot_flywheel.cells.registry import load_cell
from robot_flywheel.sim.drawing import drawing_of
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.simulators.kinds.mujoco_cell import MujocoCell


def drawn(name):
    simulator = MujocoCell(load_cell(name))
    scenes = simulator.draw(Scenes.named(["a", "b", "c", "d"], "drawing"))
    attempts = simulator.expert()(scenes)
    assert all(one.success for one in attempts)
    return scenes, [simulator.drawing(one.episode) for one in attempts]


@pytest.mark.parametrize(("name", "thing"), [("pick-place", "object"), ("so101", "cube")])
def test_the_object_is_drawn_from_where_it_began_to_the_goal(name, thing):
    scenes, drawings = drawn(name)
    start, goal = (np.c_[scenes[f"{one}_x_m"], scenes[f"{one}_y_m"]] for one in (thing, "goal"))
    assert [one.poses[0, -1, :2] for one in drawings] == pytest.approx(start, abs=0.004)
    assert [one.marks["goal"][:2] for one in drawings] == pytest.approx(goal, abs=0.004)
    assert [one.poses[-1, -1, :2] for one in drawings] == pytest.approx(goal, abs=0.02)
    for one in drawings:
        (solid,) = (solid for solid in one.solids if solid.body == one.poses.shape[1] - 1)
        assert one.poses[0, -1, 2] == pytest.approx(solid.half[2], abs=0.004)  # on the table


def test_the_peg_is_drawn_at_the_bottom_of_the_bore():
    ends = [one.poses[-1, -1, :3] for one in drawn("peg-insert")[1]]
    assert ends == pytest.approx(np.tile([0, 0, -0.02], (4, 1)), abs=0.004)


def test_a_subclass_with_other_sensors_is_not_drawn_as_its_parent():
    assert drawing_of(load_cell("pick-place-vision"), None) is None
