"""Cells with no expert, and demonstrations for them."""

import re
from dataclasses import replace

from robot_flywheel.cells.pick_place.cell import PickPlace
from robot_flywheel.episodes.episode import Origin
from robot_flywheel.sim.cell import Cell
from robot_flywheel.sim.rollout import Run
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.sim_site.description import site_for
from robot_flywheel.sim_site.operators import Operators
from tests.conftest import ROOT

UNSCRIPTED = """
from robot_flywheel.cells.pick_place.cell import PickPlace
from robot_flywheel.sim.cell import Cell

class Unscripted(PickPlace):
    expert = Cell.expert
"""


class Unscripted(PickPlace):
    expert = Cell.expert


def teleoperated(count, cell="pick-place", seed=100):
    """By the simulated site's operators, at its site."""
    site = site_for(cell)
    crew, real = [one.but(reaction_s=(0, 0)) for one in site.operators], site.cell_in(1)
    ran = Run(real, intervener=Operators(crew))(real.draw(Scenes.numbered(count, seed)))
    return [replace(one.episode, origin=Origin(purpose="demonstration")) for one in ran]


def as_in_the_docs(file):
    """Put the documented methods in place of the example cell's expert."""
    page = (ROOT / "docs/simulator.md").read_text()
    methods = re.search(r"```python\nclass .*?:\n(.*?)```", page, re.DOTALL)[1]
    file.write_text(file.read_text().partition("    def expert")[0] + methods)


def part_of(episode, start, stop):
    frames = slice(start, stop)
    return replace(
        episode,
        timestamps=episode.timestamps[frames],
        observations={key: values[frames] for key, values in episode.observations.items()},
        action=episode.action[frames],
        takeover=episode.takeover[frames],
        origin=Origin(purpose="correction"),
    )
