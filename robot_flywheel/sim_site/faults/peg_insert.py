"""The peg-insert cell as the site has it."""

import numpy as np
from pydantic import Field

from robot_flywheel.cells.peg_insert.cell import GIVE_M_S_N, PegInsert, force
from robot_flywheel.episodes.episode import Floats
from robot_flywheel.sim.cell import Attempt
from robot_flywheel.sim.world import World
from robot_flywheel.sim_site.faults.shifted import Shift, Shifted

_USUAL_PRESS_N = 25


class Faults(Shift):
    crosstalk: tuple[float, float] = Field(
        (0, 0), description="The share of the press that the sensor reads as fx and as fy."
    )


class FaultyPegInsert(Shifted, PegInsert):
    faults_model = Faults
    default_ranges = PegInsert.default_ranges | {
        "tilt_rad": (0.0, 0.0),  # of the fixture, about y
        "burr_m": (0.0, 0.0),  # how far one lip stands into the bore
        "glare_m": (0.0, 0.0),  # a camera error along y, which a person does not share
    }

    def stage(self, world: World) -> None:
        super().stage(world)
        half, zero = world.scenes["tilt_rad"] / 2, np.zeros(len(world))
        world.physics.body("socket").quat = np.column_stack(
            [np.cos(half), zero, np.sin(half), zero]
        )
        burr = np.outer(world.scenes["burr_m"], [1, 0, 0])
        world.physics.geom("lip0").pos = self.model.geom("lip0").pos - burr

    def observe(self, world: World) -> dict[str, Floats]:
        seen = super().observe(world)
        seen["observation.force"][:, :2] += np.outer(force(world)[:, 2], self.faults.crosstalk)
        seen["observation.socket"][:, 1] += world.scenes["glare_m"]
        return seen

    def reported_success(self, attempt: Attempt) -> bool:
        """The robot stops on an overload, so it knows of every failure."""
        return attempt.success

    def by_hand(self, wanted: Floats, tremor: Floats, misjudgement: Floats) -> Floats:
        action = super().by_hand(wanted, tremor, misjudgement)
        action[:, 2] -= misjudgement * _USUAL_PRESS_N * GIVE_M_S_N[2]
        return action
