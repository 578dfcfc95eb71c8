"""Whether what a cell declares is sound, and matches what its methods return."""

from pathlib import Path

import numpy as np

from robot_flywheel.cells.checks.common import BLANK, COUNT, CheckFailed, require
from robot_flywheel.episodes.episode import Floats
from robot_flywheel.errors import choices
from robot_flywheel.sim.cell import Cell, Status
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.sim.world import World


def model(cell: Cell) -> str:
    substeps = 1 / (cell.channels.fps * cell.model.opt.timestep)
    if round(substeps) < 1 or abs(substeps - round(substeps)) > 1e-3:
        raise CheckFailed(
            f"A control step at {cell.channels.fps:g} Hz is {substeps:.2f} physics steps. "
            "Change fps or the model's timestep so that it is a whole number."
        )
    if not 2 <= cell.episode_length_s * cell.channels.fps <= 100_000:
        raise CheckFailed("An episode must last from 2 to 100,000 steps. Change episode_length_s.")
    return f"{Path(cell.mjcf).name} loads, with {round(substeps)} physics steps a control step."


def units(cell: Cell) -> str:
    channels = cell.channels.named
    if bare := [key for key, one in channels.items() if not one.units or not all(one.units)]:
        raise CheckFailed(f'Give units to {", ".join(bare)}, as in Channel.of(x="m", closed="1").')
    if stray := [key for key in cell.channels.observations if not key.startswith("observation.")]:
        raise CheckFailed(f"Rename {stray[0]} to observation.{stray[0]}, as LeRobot expects.")
    for name in set(cell.action_limits) - set(names := cell.channels.action.names):
        raise CheckFailed(
            f"action_limits names {name!r}, which is no action. {choices(name, names)}"
        )
    for name, (low, high) in cell.action_limits.items():
        if low > high:
            raise CheckFailed(f"The limits of {name} run from {low} down to {high}. Swap them.")
    return "Every channel has its units."


def shapes(cell: Cell) -> str:
    scenes = cell.draw(BLANK.take(slice(COUNT)))
    world = World(cell.model, Scenes(scenes.seeds, _Named(scenes.values)), cell.channels.fps)
    cell.stage(world)
    world.physics.set_const()
    world.physics.forward()
    seen, declared = cell.observe(world), cell.channels.observations
    if seen.keys() != declared.keys():
        raise CheckFailed(f"observe returns {sorted(seen)}, and channels has {sorted(declared)}.")
    for key, channel in declared.items():
        require(f"{key} from observe", seen[key], (COUNT, len(channel.names)))
    action = np.zeros((COUNT, len(cell.channels.action.names)))
    if cell.has_expert:
        require("The expert's action", cell.expert(world), action.shape)
    cell.actuate(world, action)
    for name, values in zip(Status._fields, cell.judge(world), strict=True):
        require(f"{name} from judge", values, (COUNT,))
        if np.asarray(values).dtype != bool:
            raise CheckFailed(f"{name} from judge is not true or false. Make it a comparison.")
    for name in set(cell.remember) - world.memory.keys():
        raise CheckFailed(f"remember names {name!r}, which stage does not put in world.memory.")
    return "observe, actuate and judge agree with the channels."


class _Named(dict[str, Floats]):
    def __missing__(self, name: str) -> Floats:
        raise KeyError(
            f"no range is called {name!r}. Add it to default_ranges. {choices(name, self)}"
        )
