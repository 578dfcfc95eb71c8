"""Films of a simulated scene under two policies."""

import io
from functools import partial
from pathlib import Path

import av
import numpy as np
import pytest

from robot_flywheel.config.settings import SimulationSettings
from robot_flywheel.episodes.policy import Decision
from robot_flywheel.errors import FlywheelError
from robot_flywheel.report.replay import replay
from robot_flywheel.sim.rollout import staged
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.sim.sketch import Sketch
from robot_flywheel.simulators.simulator import open_simulator
from tests.envs.support import RENDER, edited, opened, rendering


class Reaching:
    def __init__(self, gain):
        self.gain = gain

    def reset(self, mask):
        pass

    def act(self, seen):
        flat = np.hstack([seen[key] for key in sorted(seen, reverse=True) if "images" not in key])
        return Decision(self.gain * (flat[:, 2:] - flat[:, :2]), np.ones(len(flat)))


def film(simulator):
    scene, policies = simulator.draw(Scenes.numbered(1, 0)), [partial(Reaching, g) for g in (0, 5)]
    return replay(simulator, scene, policies, "")


def red(picture):
    """The middle of what is red."""
    return np.argwhere((picture[..., 0] > 110) & (picture[..., 2] < 70)).mean(axis=0)


@pytest.mark.parametrize("function", ["reach", "filmed"])
def test_an_environment_is_filmed_by_its_render_or_else_its_camera(function, tmp_path):
    found = film(opened(function, (rendering if function == "reach" else edited)(tmp_path)))
    assert (found.incumbent, found.candidate) == ("", None)
    with av.open(io.BytesIO(found.film.video)) as video:
        first, *_, last = (one.to_ndarray(format="rgb24") for one in video.decode(video=0))
    (a, b), (c, d) = (map(red, np.hsplit(one, 2)) for one in (first, last))
    assert np.abs(a - b).max() < 4 and np.abs(a - c).max() < 2 and (d - b).min() > 20


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "does not render"),
        (RENDER.replace("assert self.render_mode ==", "assert not"), "point.py, line"),
        (RENDER.replace("return twin", "twin"), "render must give uint8"),
    ],
)
def test_an_environment_that_cannot_render_says_why(text, cause, tmp_path):
    with pytest.raises(FlywheelError, match=cause):
        film(opened("reach", rendering(tmp_path, text)))


def test_a_sketch_shows_the_scenes_own_shape_where_it_is():
    cell = open_simulator(SimulationSettings(cell="pick-place"), Path()).cell

    def sketch(is_box):
        world = staged(cell, cell.draw_given(Scenes.numbered(1, 0), {"is_box": np.array([is_box])}))
        return world, Sketch(world)

    def rows_of_can(sketch):
        picture = sketch.draw()
        return np.nonzero(picture[..., 0] > 2.5 * picture[..., 1])[0]

    world, can = sketch(0.0)
    before = rows_of_can(can)
    assert len(before) > 500 and not len(rows_of_can(sketch(1.0)[1]))
    world.view("joint", "object", "qpos")[0, 2] += 0.05
    assert rows_of_can(can).max() < before.max() - 10
