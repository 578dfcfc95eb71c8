"""Simulated operators, who take over late and steer with an unsteady hand."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

import numpy as np
from pydantic import Field

from robot_flywheel.episodes.episode import Floats, Ints
from robot_flywheel.schema import Frozen
from robot_flywheel.sim.cell import Cell
from robot_flywheel.sim.demonstrate import drift
from robot_flywheel.sim.rollout import Intervention
from robot_flywheel.sim.scenes import Range, Scenes
from robot_flywheel.sim.world import World

if TYPE_CHECKING:
    from robot_flywheel.sim_site.faults.base import FaultyCell


class Operator(Frozen):
    name: str
    reaction_s: Range = Field(description="From the robot going astray to their taking over.")
    tremor: float = Field(1, ge=0, description="Unsteadiness; 1 is typical.")
    effort_noise: float = Field(0, ge=0, description="Relative error of force, by episode.")
    effort_bias: float = Field(0, description="Relative error of force, always.")


@dataclass(frozen=True)
class Operators:
    """Once one has taken over, they finish the episode. What they did is what is recorded."""

    crew: Sequence[Operator]

    def on_duty(self, scenes: Scenes) -> Ints:
        return scenes.uniform("operator", 0, len(self.crew)).astype(int)

    def __call__(self, cell: Cell, world: World, proposed: Floats) -> Intervention:
        site = cast("FaultyCell", cell)
        if world.step == 0:
            self._sit_down(world)
        memory, wanted = world.memory, site.expert(world)
        # Doubt builds while the robot looks wrong, and fades when it does not.
        change = np.where(site.looks_wrong(wanted, proposed), world.dt, -world.dt / 2)
        memory["doubt_s"] = np.maximum(memory["doubt_s"] + change, 0)
        memory["driving"] = memory["driving"] | (memory["doubt_s"] > memory["reaction_s"])
        tremor = memory["tremor"][:, None] * drift(world, "operator", wanted.shape[1])
        by_hand = site.by_hand(wanted, tremor, memory["misjudgement"])
        action = np.where(memory["driving"][:, None], by_hand, proposed)
        return Intervention(action, action, memory["driving"])

    def _sit_down(self, world: World) -> None:
        seated = [self.crew[index] for index in self.on_duty(world.scenes)]
        quick, slow = np.array([operator.reaction_s for operator in seated]).T
        noise, bias = np.array([(one.effort_noise, one.effort_bias) for one in seated]).T
        world.memory.update(
            reaction_s=quick + (slow - quick) * world.scenes.uniform("reaction"),
            tremor=np.array([operator.tremor for operator in seated]),
            misjudgement=bias + noise * world.noise("effort", 1)[:, 0],
            doubt_s=np.zeros(len(world)),
            driving=np.zeros(len(world), bool),
        )
